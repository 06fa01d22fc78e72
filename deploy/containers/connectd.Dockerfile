# The daemon. deploy/images builds it.
ARG DEBIAN
FROM $DEBIAN
# ssh runs only as a user who has a name.
RUN echo 'connectd:x:10001:10001::/tmp:/usr/sbin/nologin' >>/etc/passwd && echo 'connectd:x:10001:' >>/etc/group
COPY connectd /usr/bin/
USER 10001:10001
# This fails if the program was built for a newer C library.
RUN connectd --version
# tini collects the processes that git leaves behind.
ENTRYPOINT ["tini", "--", "connectd"]
CMD ["serve"]
