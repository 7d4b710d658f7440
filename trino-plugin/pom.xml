<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.firn</groupId>
    <artifactId>firn</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>firn-trino-plugin</artifactId>
  <description>A Trino connector: every table as of one checkpoint, and the change feed in SQL.</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
    <!-- Trino's classes need it. The formatter runs on 17, so the sources keep to that syntax. -->
    <maven.compiler.release>25</maven.compiler.release>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.firn</groupId>
      <artifactId>firn-change-feed</artifactId>
    </dependency>
    <!-- Trino reads handles from JSON with code that it puts in the plugin's class loader, and that calls this. -->
    <dependency>
      <groupId>com.fasterxml.jackson.module</groupId>
      <artifactId>jackson-module-blackbird</artifactId>
      <scope>runtime</scope>
    </dependency>
    <!-- The version that local-servers/trino runs. -->
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-spi</artifactId>
      <version>483</version>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <build>
    <finalName>firn-trino-plugin</finalName>
    <plugins>
      <!-- Sets trino.jdk, as the tests find it. Without one, the module is left empty. -->
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <version>3.1.0</version>
        <executions>
          <execution>
            <id>find-jdk</id>
            <phase>initialize</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <exportAntProperties>true</exportAntProperties>
              <target xmlns:if="ant:if">
                <delete dir="${project.build.directory}/preflight" quiet="true"/>
                <mkdir dir="${project.build.directory}/preflight"/>
                <javac srcdir="../local-servers/src/preflight" sourcepath="../local-servers/src/main/java"
                    destdir="${project.build.directory}/preflight" includeantruntime="false" encoding="UTF-8"/>
                <java classname="dev.firn.servers.FindTrinoJdk" classpath="${project.build.directory}/preflight"
                    fork="true" outputproperty="trino.jdk" errorproperty="trino.jdk.error"/>
                <condition property="trino.jdk.missing" value="false" else="true">
                  <and>
                    <length string="${trino.jdk}" when="greater" length="0"/>
                    <available file="${trino.jdk}/bin/javac"/>
                  </and>
                </condition>
                <sequential if:true="${trino.jdk.missing}">
                  <echo level="warning" message="Building without the Trino plugin, which needs the javac of JDK 25. ${trino.jdk.error}"/>
                  <delete dir="${project.build.outputDirectory}"/>
                  <delete file="${project.build.directory}/${project.build.finalName}.jar"/>
                </sequential>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <configuration>
          <skip>${trino.jdk.missing}</skip>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-compile</id>
            <configuration>
              <skipMain>${trino.jdk.missing}</skipMain>
              <fork>true</fork>
              <executable>${trino.jdk}/bin/javac</executable>
              <!-- What .mvn/jvm.config gives Error Prone where javac runs inside Maven. -->
              <compilerArgs combine.children="append">
                <arg>-J-XX:TieredStopAtLevel=1</arg>
                <arg>-J--sun-misc-unsafe-memory-access=allow</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.api=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.file=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.main=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.model=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.parser=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.processing=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.tree=ALL-UNNAMED</arg>
                <arg>-J--add-exports=jdk.compiler/com.sun.tools.javac.util=ALL-UNNAMED</arg>
                <arg>-J--add-opens=jdk.compiler/com.sun.tools.javac.code=ALL-UNNAMED</arg>
                <arg>-J--add-opens=jdk.compiler/com.sun.tools.javac.comp=ALL-UNNAMED</arg>
              </compilerArgs>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <!-- query-tests give these to Trino, also in a build that packages nothing. -->
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <executions>
          <execution>
            <phase>process-classes</phase>
            <goals>
              <goal>build-classpath</goal>
            </goals>
            <configuration>
              <includeScope>runtime</includeScope>
              <outputFile>${project.build.directory}/plugin.classpath</outputFile>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <configuration>
          <skipIfEmpty>true</skipIfEmpty>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
