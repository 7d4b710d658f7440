package dev.firn.mysql.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import dev.firn.catalog.FirnException;
import dev.firn.engine.config.PipelineFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class MySqlSettingsTest {
  @TempDir Path folder;

  @Test
  void readsTheUrlsThatPeopleHave() throws IOException {
    MySqlSettings settings =
        read("url: 'jdbc:mariadb://app:p@s/s@db.example.com/my%20shop?ssl-mode=VERIFY_IDENTITY'");
    assertThat(settings).hasToString("db.example.com:3306/my shop");
    assertThat(settings.driver())
        .contains(
            entry("user", "app"), entry("password", "p@s/s"), entry("sslMode", "verify-full"));
    assertThat(read("url: 'mysql://app@[::1]:3307'")).hasToString("[::1]:3307/");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          url: 'postgresql://a:secret@h/d'                 | must look like mysql://
          url: 'mysql://a:secret@h/d?sslmode=required'     | Did you mean
          url: 'mysql://a:secret@h/d?sslMode=yes'          | verify-ca
          url: 'mysql://a:secret@h/d?allowLocalInfile=1'   | does not take
          url: 'mysql://a:secret@h/d', start: binlog:7     | binlog.000042:1570
          url: 'mysql://a:secret@h/d', positions: offsets  | gtid, file
          """)
  void namesWhatIsWrongWithoutThePassword(String keys, String complaint) {
    assertThatThrownBy(() -> read(keys))
        .isInstanceOf(FirnException.BadSettings.class)
        .hasMessageContaining(complaint)
        .hasMessageNotContaining("secret");
  }

  private MySqlSettings read(String keys) throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("firn.yaml"),
            "name: a\nlake: {path: lake}\nsource: {type: mysql, " + keys + "}");
    return (MySqlSettings) PipelineFile.load(file, Map.of()).source();
  }
}
