package dev.firn.query;

import static dev.firn.query.LakeSearch.PLAIN_FILES;
import static dev.firn.query.SecretMigrations.SECRET;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalMySql;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** No migration, and no command that Firn then advises, brings a hidden value to light. */
class HiddenMigrationsTest {
  private static final int SYNCS = 7;
  private static final String KEY = "a key that is long enough for this";
  private static final Pattern RECOPY = Pattern.compile("firn recopy (--all|\\w+\\.\\w+)");

  /** The file of {@code firn init}, with two rules edited. */
  private static final String RULES =
      """
      mask-key: %1$s
      tables:
        - {match: %2$s.people, %3$s, columns: {card: {exclude: true}, email: {mask: hmac-sha256}}}
        - {match: %2$s.accounts, %3$s, columns: {card: {mask: sha256}, email: {exclude: true}}}
        - {match: "*", %3$s}
      """;

  private final List<String> messages = new ArrayList<>();

  static LongStream seeds() {
    return Seeds.orFirst(3);
  }

  static LongStream mySqlSeeds() {
    return Seeds.orFirst(1);
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("seeds")
  void inPostgres(long seed) throws SQLException {
    try (PostgresPipeline pipeline = new PostgresPipeline()) {
      migrate(pipeline, pipeline::sql, "public", seed);
    }
  }

  @ParameterizedTest(name = "seed {0}")
  @MethodSource("mySqlSeeds")
  void inMySql(long seed) throws SQLException {
    try (MySqlPipeline pipeline = new MySqlPipeline(LocalMySql.Flavor.MYSQL)) {
      migrate(pipeline, pipeline::sql, pipeline.name(), seed);
    }
  }

  private void migrate(PipelineFixture fixture, Consumer<String> sql, String schema, long seed) {
    fixture.settings(RULES.formatted(KEY, schema, PLAIN_FILES + ", history: " + (seed % 2 == 1)));
    sql.accept("CREATE TABLE bystander (id int PRIMARY KEY)");
    SecretMigrations migrations =
        new SecretMigrations(sql, fixture instanceof PostgresPipeline, schema, seed);
    fixture.sync();
    assertThat(LakeSearch.filesWith(fixture, SecretMigrations.VISIBLE))
        .as("the search finds what is there")
        .isNotEmpty();

    for (int sync = 1; sync <= SYNCS; sync++) {
      migrations.applySome();
      sql.accept("INSERT INTO bystander VALUES (" + sync + ")");
      for (String table : advice(say(() -> fixture.engine().sync().parked()))) {
        assertNoSecret(fixture, migrations, "sync");
        say(
            () ->
                table.equals("--all")
                    ? fixture.engine().recopyAll()
                    : fixture.engine().recopy(Set.of(table)));
      }
      assertNoSecret(fixture, migrations, "sync and its advice");
      assertThat(fixture.lake().table(schema + ".bystander").currentSnapshot().summary())
          .as("another table goes on after %s, with %s", migrations.applied(), messages)
          .containsEntry("total-records", Integer.toString(sync));
    }
    say(() -> fixture.engine().check());
    say(() -> fixture.engine().status());
    say(
        () -> {
          fixture.engine().verify(true, verdict -> messages.add(verdict.toString()));
          return "verified";
        });
    say(() -> fixture.engine().recopyAll());
    assertNoSecret(fixture, migrations, "the other commands");
  }

  /** Runs a command, and returns and keeps what it says, whether it succeeds or not. */
  private String say(Supplier<Object> command) {
    String said;
    try {
      said = command.get().toString();
    } catch (FirnException e) {
      said = e.getMessage();
    }
    messages.add(said);
    return said;
  }

  private static Set<String> advice(String message) {
    return new TreeSet<>(RECOPY.matcher(message).results().map(match -> match.group(1)).toList());
  }

  private void assertNoSecret(PipelineFixture fixture, SecretMigrations migrations, String step) {
    migrations.applied().add("-- " + step);
    String history = String.join("\n", migrations.applied());
    for (String secret : List.of(SECRET, KEY)) {
      assertThat(LakeSearch.filesWith(fixture, secret))
          .as("files, after:%n%s%n", history)
          .isEmpty();
      assertThat(fixture.log() + messages)
          .as("messages, after:%n%s%n", history)
          .doesNotContain(secret);
    }
  }
}
