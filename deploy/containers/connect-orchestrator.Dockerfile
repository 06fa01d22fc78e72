# The orchestrator. deploy/images builds it.
ARG DEBIAN
FROM $DEBIAN
COPY connect-orchestrator /usr/bin/
USER 10001:10001
# This fails if the program was built for a newer C library.
RUN connect-orchestrator --version
ENTRYPOINT ["connect-orchestrator"]
