<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-merge-writer</artifactId>
  <description>Turns Arrow change batches into Iceberg commits.</description>

  <properties>
    <no-library>false</no-library>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-columnar</artifactId>
    </dependency>
    <!--
      The last release that runs on every JDK from 17 to 25. The version is not in the parent, where
      it would also replace those of Trino and Spark in the tests.
    -->
    <dependency>
      <groupId>org.apache.datasketches</groupId>
      <artifactId>datasketches-java</artifactId>
      <version>6.0.0</version>
    </dependency>
    <dependency>
      <!-- The tests read back what they wrote, as rows and as changes. -->
      <groupId>dev.firn</groupId>
      <artifactId>firn-change-feed</artifactId>
      <scope>test</scope>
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
