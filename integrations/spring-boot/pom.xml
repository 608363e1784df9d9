<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>waybill</groupId>
  <artifactId>waybill-spring-boot</artifactId>
  <version>0.2.0</version>
  <packaging>pom</packaging>

  <modules>
    <module>junit</module>
    <module>starter</module>
    <module>../../examples/spring-boot</module>
  </modules>

  <properties>
    <spring-boot.version>4.2.0</spring-boot.version>
    <!-- Boot's starter for AMQP 0-9-1, which 4.2 renamed. -->
    <rabbit-starter>spring-boot-starter-rabbitmq</rabbit-starter>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <checkout>${project.basedir}/../../..</checkout>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>org.springframework.boot</groupId>
        <artifactId>spring-boot-dependencies</artifactId>
        <version>${spring-boot.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <parameters>true</parameters>
          <failOnWarning>true</failOnWarning>
          <compilerArgs>
            <arg>-Xlint:all,-classfile,-serial,-processing</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <argLine>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC</argLine>
          <redirectTestOutputToFile>true</redirectTestOutputToFile>
          <systemPropertyVariables>
            <checkout>${checkout}</checkout>
            <waybill.binary>${checkout}/build/waybill</waybill.binary>
          </systemPropertyVariables>
        </configuration>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>boot-3.5</id>
      <properties>
        <spring-boot.version>3.5.16</spring-boot.version>
        <rabbit-starter>spring-boot-starter-amqp</rabbit-starter>
      </properties>
    </profile>
  </profiles>
</project>
