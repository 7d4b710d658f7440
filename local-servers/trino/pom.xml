<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <!-- No parent, on purpose: Trino runs with its own library versions, not with Firn's. -->
  <groupId>dev.firn</groupId>
  <artifactId>firn-trino-jars</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <name>Firn Trino jars</name>
  <description>Downloads the jars of a Trino server and lists them for local-servers.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <trino.version>483</trino.version>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.trino</groupId>
        <artifactId>trino-root</artifactId>
        <version>${trino.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-main</artifactId>
      <version>${trino.version}</version>
    </dependency>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-iceberg</artifactId>
      <version>${trino.version}</version>
      <!-- Large, and needed only for Snowflake catalogs, Alluxio and Hive views. -->
      <exclusions>
        <exclusion>
          <groupId>net.snowflake</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <exclusion>
          <groupId>org.rocksdb</groupId>
          <artifactId>*</artifactId>
        </exclusion>
        <exclusion>
          <groupId>io.trino.coral</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
    <dependency>
      <groupId>org.xerial</groupId>
      <artifactId>sqlite-jdbc</artifactId>
      <version>3.53.4.0</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.11.0</version>
        <executions>
          <execution>
            <phase>generate-resources</phase>
            <goals>
              <goal>build-classpath</goal>
            </goals>
            <configuration>
              <includeScope>runtime</includeScope>
              <includeTypes>jar</includeTypes>
              <outputFile>${project.build.directory}/trino.classpath</outputFile>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <!-- Nothing to format, but `mvn spotless:apply` fails unless every module knows the plugin. -->
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.11.0</version>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- Trino's Glue catalog links against the reader of Hive views. -->
    <profile>
      <id>glue</id>
      <activation>
        <property>
          <name>firn.glue.port</name>
        </property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>io.trino.coral</groupId>
          <artifactId>coral</artifactId>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
