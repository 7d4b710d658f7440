package dev.firn.catalog.remote;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import dev.firn.catalog.internal.client.SecretRedactor;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RemoteLakeTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          jdbc:postgresql://db/lake?user=a&password=hush&ssl=true | jdbc:postgresql://db/lake | jdbc:postgresql://db/lake?user=a&ssl=true
          jdbc:postgresql://db/lake?sslpassword=hush              | jdbc:postgresql://db/lake | ${ENV:LAKE_URI}
          jdbc:sqlite://a:hush@db:1/lake                          | jdbc:sqlite://db:1/lake   | ${ENV:LAKE_URI}
          jdbc:sqlite://db;PWD=hush;x=y                           | jdbc:sqlite://db          | ${ENV:LAKE_URI}
          jdbc:sqlite:thin:a/hush@db:1                            | jdbc:sqlite:thin:db:1     | ${ENV:LAKE_URI}
          """)
  void aPasswordInAUriIsShownNowhere(String uri, String shown, String forTrino) {
    RemoteLake lake = new RemoteLake(Map.of("type", "jdbc", "uri", uri, "warehouse", "s3://b"));

    assertThat(lake).hasToString(shown);
    assertThat(new SecretRedactor(lake.properties()).redact("Failed to connect: " + uri))
        .doesNotContain("hush");
    assertThat(lake.trinoProperties())
        .containsEntry("iceberg.jdbc-catalog.connection-url", forTrino);
    assertThat(lake.trinoProperties().toString()).doesNotContain("hush");
  }

  @Test
  void trinoGetsReferencesToSecrets() {
    RemoteLake lake =
        new RemoteLake(
            Map.of(
                "type", "REST",
                "uri", "https://catalog.invalid/api",
                "credential", "firn:hush",
                "oauth2-server-uri", "https://login.invalid/token",
                "token-exchange-enabled", "false",
                "header.X-Api-Key", "hush",
                "header.X-Iceberg-Access-Delegation", "vended-credentials"));

    assertThat(lake.trinoProperties())
        .containsOnly(
            entry("connector.name", "iceberg"),
            entry("iceberg.catalog.type", "rest"),
            entry("iceberg.rest-catalog.uri", "https://catalog.invalid/api"),
            entry("iceberg.rest-catalog.security", "OAUTH2"),
            entry("iceberg.rest-catalog.oauth2.credential", "${ENV:LAKE_CREDENTIAL}"),
            entry("iceberg.rest-catalog.oauth2.server-uri", "https://login.invalid/token"),
            entry("iceberg.rest-catalog.oauth2.token-exchange-enabled", "false"),
            entry("iceberg.rest-catalog.vended-credentials-enabled", "true"),
            entry("iceberg.rest-catalog.http-headers", "X-Api-Key:${ENV:LAKE_HEADER_X_API_KEY}"),
            entry("fs.s3.enabled", "true"));
  }
}
