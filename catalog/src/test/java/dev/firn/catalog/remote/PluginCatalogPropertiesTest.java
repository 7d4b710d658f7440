package dev.firn.catalog.remote;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;

class PluginCatalogPropertiesTest {
  @Test
  void printsNoValueThatMayBeASecret() {
    RemoteLake lake =
        new RemoteLake(
            Map.of(
                "type", "jdbc",
                "uri", "jdbc:postgresql://127.0.0.1:1/lake?password=hunter2&ssl=true",
                "warehouse", "s3://bucket/lake",
                "s3.secret-access-key", "hunter2",
                "header.X-Tenant", "hunter2",
                "vault.pin", "hunter2"));

    assertThat(PluginCatalogProperties.of(lake, "shop", "lake"))
        .isEqualTo(
            Map.of(
                "connector.name", "firn",
                "firn.pipeline", "shop",
                "firn.iceberg-catalog", "lake",
                "firn.lake.catalog.type", "jdbc",
                "firn.lake.catalog.uri", "jdbc:postgresql://127.0.0.1:1/lake?ssl=true",
                "firn.lake.catalog.warehouse", "s3://bucket/lake",
                "firn.lake.catalog.jdbc.password", "${ENV:LAKE_JDBC_PASSWORD}",
                "firn.lake.catalog.s3.secret-access-key", "${ENV:LAKE_S3_SECRET_ACCESS_KEY}",
                "firn.lake.catalog.header.X-Tenant", "${ENV:LAKE_HEADER_X_TENANT}",
                "firn.lake.catalog.vault.pin", "${ENV:LAKE_VAULT_PIN}"));
  }
}
