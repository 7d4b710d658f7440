package dev.firn.postgres.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.catalog.FirnException;
import dev.firn.postgres.internal.connection.PostgresSettings.Host;
import dev.firn.source.config.ConfigNode;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PostgresSettingsTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          postgres://u@db/shop                           | db:5432/shop    | {user=u}
          jdbc:postgresql://db:1/shop?user=u&password=p  | db:1/shop       | {password=p, user=u}
          postgresql://u@[::1]:6432/shop                 | [::1]:6432/shop | {user=u}
          postgresql://u@db/a%20b+c%2F%C3%BC             | db:5432/a b+c/ü | {user=u}
          postgresql://u@corp@db/shop?sslmode=require    | db:5432/shop    | {sslmode=require, user=u@corp}
          postgresql://u:p%40%3A+%@db/shop               | db:5432/shop    | {password=p@:+%, user=u}
          postgresql://u:p@s/s?w:#d@db/shop              | db:5432/shop    | {password=p@s/s?w:#d, user=u}
          postgresql://db:1/shop?user=u&password=a@b/c   | db:1/shop       | {password=a@b/c, user=u}
          postgresql://u:p@db/shop?sslrootcert=/a@b/c    | db:5432/shop    | {password=p, sslrootcert=/a@b/c, user=u}
          postgresql://u:p,@a:1,[::1],b:2,a:1/shop       | a:1,[::1]:5432,b:2/shop | {password=p,, user=u}
          postgresql://u@a,b/shop?target_session_attrs=read-write | a:5432,b:5432/shop | {user=u}
          """)
  void urlForms(String url, String address, String driver) {
    PostgresSettings source = read(Map.of("url", url));

    assertThat(source).hasToString(address);
    assertThat(new TreeMap<>(source.driver())).hasToString(driver);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          postgresql://u@a,/shop                            | must look like
          postgresql://u@a,b:70000/shop                     | the port 70000
          postgresql://u@a,b/shop?targetServerType=secondary | Firn follows the primary
          """)
  void badListsOfHosts(String url, String message) {
    assertThatThrownBy(() -> read(Map.of("url", url)))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining(message);
  }

  @Test
  void everyDefault() {
    Map<String, String> driver = Map.of("user", System.getProperty("user.name"));

    assertThat(read(Map.of("url", "postgresql://db/shop")))
        .isEqualTo(
            new PostgresSettings(
                List.of(new Host("db", 5432)), "shop", driver, false, Map.of(), Optional.empty()));
  }

  @Test
  void everyKey() {
    Map<String, String> debezium =
        Map.of("max.batch.size", "2048", "custom.metric.tags", "team=data");
    Map<String, Object> keys =
        Map.of(
            "url",
            "postgresql://app:other@db:6432/shop",
            "password",
            "a%40+b",
            "reader",
            "direct",
            "debezium",
            debezium,
            "publication",
            "by_the_dba");
    Map<String, String> driver = Map.of("user", "app", "password", "a%40+b");

    assertThat(read(keys))
        .isEqualTo(
            new PostgresSettings(
                List.of(new Host("db", 6432)),
                "shop",
                driver,
                true,
                debezium,
                Optional.of("by_the_dba")));
  }

  private static PostgresSettings read(Map<String, Object> keys) {
    return PostgresSettings.read(
        ConfigNode.of("firn.yaml", "source", new ObjectMapper().valueToTree(keys)));
  }
}
