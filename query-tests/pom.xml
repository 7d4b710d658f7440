<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-query-tests</artifactId>
  <description>End-to-end tests: a real PostgreSQL in, a real Trino out.</description>

  <dependencies>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-cli</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-local-servers</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-examples</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
    </dependency>
    <!-- After the command, whose drivers it leaves out. -->
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-flink-sink</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-clients</artifactId>
      <version>${flink.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.flink</groupId>
      <artifactId>flink-connector-base</artifactId>
      <version>${flink.version}</version>
      <scope>test</scope>
    </dependency>
    <!-- Iceberg's reference server for the REST catalog. -->
    <dependency>
      <groupId>org.apache.iceberg</groupId>
      <artifactId>iceberg-core</artifactId>
      <version>${iceberg.version}</version>
      <classifier>tests</classifier>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.eclipse.jetty.ee10</groupId>
      <artifactId>jetty-ee10-servlet</artifactId>
      <version>12.1.15</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.tngtech.archunit</groupId>
      <artifactId>archunit</artifactId>
      <version>1.5.1</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <!-- Only orders the build: ArchitectureTest reads its classes. -->
      <groupId>dev.firn</groupId>
      <artifactId>firn-benchmarks</artifactId>
      <version>${project.version}</version>
      <scope>test</scope>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <skipIfEmpty>true</skipIfEmpty>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-install-plugin</artifactId>
        <configuration>
          <skip>true</skip>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <configuration>
          <!-- Many short runs: the optimizing compiler would cost more than it saves. -->
          <argLine>--add-opens=java.base/java.nio=ALL-UNNAMED -Xmx1g -XX:+UseParallelGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=160m</argLine>
          <!-- These tests spend much of their time waiting for servers. -->
          <forkCount>2</forkCount>
          <redirectTestOutputToFile>true</redirectTestOutputToFile>
        </configuration>
      </plugin>
      <!-- This module is built last, so the build ends with this. -->
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.6.4</version>
        <executions>
          <execution>
            <id>skipped-tests</id>
            <phase>verify</phase>
            <goals>
              <goal>java</goal>
            </goals>
            <configuration>
              <mainClass>dev.firn.servers.programs.SkippedTests</mainClass>
              <classpathScope>test</classpathScope>
              <arguments>
                <argument>${project.basedir}/..</argument>
                <argument>${maven.build.timestamp}</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- Apart, as a build without tests makes no test jar. -->
    <profile>
      <id>tests</id>
      <activation>
        <property>
          <name>!maven.test.skip</name>
        </property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>dev.firn</groupId>
          <artifactId>firn-source-api</artifactId>
          <type>test-jar</type>
          <scope>test</scope>
        </dependency>
      </dependencies>
    </profile>
    <!-- These two read only the compiled classes. All others here start servers. -->
    <profile>
      <id>fast</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-surefire-plugin</artifactId>
            <configuration>
              <includes>
                <include>ArchitectureTest</include>
                <include>PublicApiTest</include>
              </includes>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
