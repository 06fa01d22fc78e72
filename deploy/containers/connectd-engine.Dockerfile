# A worker's own Docker engine, with the images that it starts with. deploy/images builds it.
ARG DEBIAN
FROM $DEBIAN
COPY images.tar /usr/share/connectd/
COPY start-engine /usr/bin/
ENV DOCKER_HOST=unix:///run/engine/docker.sock
ENTRYPOINT ["tini", "--", "start-engine"]
