<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn-sources</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-source-events</artifactId>
  <description>Event formats, schema inference, and the sources that read files or a Flink job.</description>
</project>
