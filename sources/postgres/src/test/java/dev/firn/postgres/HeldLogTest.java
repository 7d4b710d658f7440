package dev.firn.postgres;

import static dev.firn.postgres.SourceFixture.advanceTo;
import static dev.firn.postgres.SourceFixture.table;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.postgres.SourceFixture.Rows;
import dev.firn.servers.LocalPostgres;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** While the slot is held back, a new stream does not make the server read all of it again. */
@Tag("server")
class HeldLogTest {
  private static final String MIN_HELD_BYTES = "firn.postgres.min-held-bytes";

  @AutoClose private static LocalPostgres server;
  @AutoClose private final SourceFixture db = new SourceFixture(server, "UTF8");

  @BeforeAll
  static void start() {
    server = LocalPostgres.start();
  }

  @AfterEach
  void restoreLimit() {
    System.clearProperty(MIN_HELD_BYTES);
  }

  @ParameterizedTest
  @ValueSource(strings = {"debezium", "direct"})
  void streamsShareOneConnectionAndEachGetsWhatItAsksFor(String reader) {
    System.setProperty(MIN_HELD_BYTES, "0");
    db.sql("CREATE TABLE t (id int PRIMARY KEY)");
    Source source = db.connect(Map.of("reader", reader));
    SourcePosition start = db.start(source);
    SourcePosition third;
    SourcePosition fourth;
    Rows first = db.rows(table(source, "t"));
    try (ChangeStream stream = source.openStream(start, List.of(first.subscription(start)))) {
      advanceTo(stream, insert(source, 1));
      advanceTo(stream, insert(source, 2));
      third = insert(source, 3);
      advanceTo(stream, third);
      fourth = insert(source, 4);
      advanceTo(stream, fourth);
    }
    List<String> sender = sender();
    assertThat(sender).hasSize(1);

    // The server described the table before the first row, and does not do so again.
    insert(source, 5);
    assertThat(read(source, third)).containsExactly("4", "5");
    assertThat(read(source, fourth)).containsExactly("5");
    SourcePosition unread = insert(source, 6);
    db.sql("ALTER TABLE t ADD n int; INSERT INTO t VALUES (7, 70)");
    assertThat(read(source, unread)).containsExactly("7|70");
    assertThat(sender()).isEqualTo(sender);

    SourcePosition end = source.currentPosition();
    try (ChangeStream stream = source.openStream(start, List.of())) {
      advanceTo(stream, third);
      assertThat(sender()).as("it has not kept the log from there").isNotEqualTo(sender);
      advanceTo(stream, end);
      stream.acknowledge(end);
    }
    SourceFixture.await("a slot that is not held is freed", () -> sender().isEmpty());
  }

  private SourcePosition insert(Source source, int id) {
    db.sql("INSERT INTO t VALUES (" + id + ")");
    return source.currentPosition();
  }

  private List<String> read(Source source, SourcePosition from) {
    Rows rows = db.rows(table(source, "t"));
    SourceFixture.stream(source, from, rows);
    return rows.seen;
  }

  private List<String> sender() {
    return db.sql(
        "SELECT active_pid FROM pg_replication_slots WHERE active AND database ="
            + " current_database()");
  }
}
