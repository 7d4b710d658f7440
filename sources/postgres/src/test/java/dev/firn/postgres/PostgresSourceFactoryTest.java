package dev.firn.postgres;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.source.SourceFactory;
import dev.firn.source.testing.ChangedLibraryLoader;
import dev.firn.source.testing.TableCapture;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PostgresSourceFactoryTest {
  /**
   * The port is held by a socket that takes no connections, so only a check that comes first can
   * give this message.
   */
  @ParameterizedTest
  @CsvSource({
    "org.postgresql, pgStream, the PostgreSQL JDBC driver",
    "org.postgresql, pgInput, the PostgreSQL JDBC driver",
    "io.debezium.connector.postgresql, messageDecoder, Debezium"
  })
  void aLibraryThatLacksAFieldIsRefusedBeforeConnecting(
      String libraryPackage, String field, String library) throws Exception {
    SourceFactory factory =
        ChangedLibraryLoader.factory(PostgresSourceFactory.class, libraryPackage, field);
    try (Socket unlistened = new Socket()) {
      unlistened.bind(new InetSocketAddress("127.0.0.1", 0));
      String url = "postgresql://app@127.0.0.1:" + unlistened.getLocalPort() + "/shop";
      try (TableCapture capture = new TableCapture(factory, "shop", Map.of("url", url))) {
        assertThatThrownBy(capture::connect)
            .isInstanceOf(FirnException.BadSettings.class)
            .hasMessageFindingMatch(library + " \\d+\\.\\d+\\.\\d+")
            .hasMessageContaining(field);
      }
    }
  }
}
