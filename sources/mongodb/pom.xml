<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn-sources</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-source-mongodb</artifactId>
  <description>Copies MongoDB collections, and follows them through a change stream.</description>

  <dependencies>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-source-events</artifactId>
    </dependency>
    <dependency>
      <groupId>org.mongodb</groupId>
      <artifactId>mongodb-driver-sync</artifactId>
    </dependency>
  </dependencies>
</project>
