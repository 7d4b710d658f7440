<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-ingest-engine</artifactId>
  <description>The pipeline file, planning, checkpoints and the loop.</description>

  <properties>
    <no-library>false</no-library>
    <no-public-api>false</no-public-api>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-merge-writer</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-change-feed</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-source-api</artifactId>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.dataformat</groupId>
      <artifactId>jackson-dataformat-yaml</artifactId>
    </dependency>
    <dependency>
      <groupId>com.cronutils</groupId>
      <artifactId>cron-utils</artifactId>
    </dependency>
    <dependency>
      <!-- The engine compiles without the sources, and finds them with ServiceLoader. -->
      <groupId>dev.firn</groupId>
      <artifactId>firn-source-postgres</artifactId>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-source-mysql</artifactId>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-source-events</artifactId>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-source-kafka</artifactId>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-source-mongodb</artifactId>
      <scope>runtime</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
