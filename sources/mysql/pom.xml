<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn-sources</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-source-mysql</artifactId>
  <description>Copies MySQL and MariaDB tables, and follows them through the binlog.</description>

  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>mysql-binlog-connector-java</artifactId>
    </dependency>
    <dependency>
      <!-- For MySQL too, whose own driver is under the GPL. -->
      <groupId>org.mariadb.jdbc</groupId>
      <artifactId>mariadb-java-client</artifactId>
    </dependency>
  </dependencies>
</project>
