<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-change-feed</artifactId>
  <description>Reads a table's rows at a snapshot, and its changes between two.</description>

  <properties>
    <no-library>false</no-library>
    <no-public-api>false</no-public-api>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-columnar</artifactId>
    </dependency>
    <dependency>
      <groupId>org.apache.iceberg</groupId>
      <artifactId>iceberg-data</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-client-api</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-client-runtime</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- Tests compare with Iceberg's own reader and writer, which need the whole Hadoop client. -->
          <classpathDependencyExcludes>
            <exclude>org.apache.hadoop:hadoop-common</exclude>
            <exclude>org.apache.hadoop:hadoop-mapreduce-client-core</exclude>
          </classpathDependencyExcludes>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
