<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-intent-producer</artifactId>
  <description>Publishes intents around an application's writes. Needs nothing else of Firn.</description>

  <properties>
    <no-library>false</no-library>
    <no-public-api>false</no-public-api>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-clients</artifactId>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-core</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-local-servers</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
