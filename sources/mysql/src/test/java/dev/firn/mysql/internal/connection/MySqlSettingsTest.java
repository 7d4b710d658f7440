package dev.firn.mysql.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.catalog.FirnException;
import dev.firn.source.config.ConfigNode;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MySqlSettingsTest {

  @Test
  void readsTheUrlsThatPeopleHave() {
    MySqlSettings settings =
        read(
            Map.of(
                "url",
                "jdbc:mariadb://app:p@s/s@db.example.com/my%20shop?ssl-mode=VERIFY_IDENTITY"));
    assertThat(settings).hasToString("db.example.com:3306/my shop");
    assertThat(settings.driver())
        .contains(
            entry("user", "app"), entry("password", "p@s/s"), entry("sslMode", "verify-full"));
    assertThat(read(Map.of("url", "mysql://app@[::1]:3307"))).hasToString("[::1]:3307/");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          postgresql://a:secret@h/d                | type      | mysql    | must look like mysql://
          mysql://a:secret@h/d?sslmode=required    | type      | mysql    | Did you mean
          mysql://a:secret@h/d?sslMode=yes         | type      | mysql    | verify-ca
          mysql://a:secret@h/d?allowLocalInfile=1  | type      | mysql    | does not take
          mysql://a:secret@h/d                     | start     | binlog:7 | binlog.000042:1570
          mysql://a:secret@h/d                     | positions | offsets  | gtid, file
          """)
  void namesWhatIsWrongWithoutThePassword(String url, String key, String value, String complaint) {
    assertThatThrownBy(() -> read(Map.of("url", url, key, value)))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining(complaint)
        .hasMessageNotContaining("secret");
  }

  private static MySqlSettings read(Map<String, String> keys) {
    return MySqlSettings.read(
        ConfigNode.of("firn.yaml", "source", new ObjectMapper().valueToTree(keys)));
  }
}
