# An untested starting point; see docs/tested.md.
#
# From the unpacked archive's folder:  docker build -f examples/deploy/Dockerfile -t firn .
FROM eclipse-temurin:25-jre
COPY bin /opt/firn/bin
COPY ext /opt/firn/ext
COPY lib/*.jar lib/classes.txt /opt/firn/lib/
# A container is thrown away, so the archive of classes belongs in the image.
RUN /opt/firn/bin/firn --prepare && install -d -o 10001 -g 10001 /var/cache/firn
USER 10001:10001
ENV PATH=/opt/firn/bin:$PATH FIRN_OPTS=-XX:MaxRAMPercentage=50
WORKDIR /etc/firn
EXPOSE 8181
ENTRYPOINT ["firn"]
CMD ["run"]
