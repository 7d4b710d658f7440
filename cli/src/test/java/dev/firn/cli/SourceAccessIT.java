package dev.firn.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.servers.LocalPostgres;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The messages when Firn cannot access the source, and the least privileges that it needs. */
class SourceAccessIT {
  private static final String PASSWORD = "hunter2";
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'copied');";

  private static LocalPostgres postgres;

  private Launcher firn;

  @BeforeAll
  static void startPostgres() {
    postgres = LocalPostgres.builder().password(PASSWORD).start();
  }

  @AfterAll
  static void stopPostgres() {
    postgres.close();
  }

  @BeforeEach
  void inAnEmptyFolder(@TempDir Path folder) {
    firn = new Launcher(folder);
  }

  @Test
  void aWrongPasswordIsNamedButNotShown() throws Exception {
    firn.writePipeline("shop", postgres.url("postgres"), "not-the-one", "");

    assertThat(firn.run("sync").refusal(2))
        .contains("rejected the password", "source.password")
        .doesNotContain("not-the-one");
  }

  @Test
  void aMissingPasswordIsAskedFor() throws Exception {
    firn.writePipeline("shop", postgres.url("postgres"), "", "");

    assertThat(firn.run("run").refusal(2)).contains("wants a password", "source.password");
  }

  @Test
  void anUnreachableHostIsWorthARetry() throws Exception {
    firn.writePipeline("shop", urlOfAStoppedServer(), PASSWORD, "");

    assertThat(firn.run("sync").refusal(1))
        .contains("Cannot reach PostgreSQL at 127.0.0.1:", "source.url")
        .doesNotContain(PASSWORD, "..");
  }

  @Test
  void aMissingDatabaseIsNamed() throws Exception {
    firn.writePipeline("shop", postgres.url("shoop"), PASSWORD, "");

    assertThat(firn.run("sync").refusal(2)).contains("no database \"shoop\"", "source.url");
  }

  @Test
  void aLogThatIsNotLogicalGetsTheSetting() throws Exception {
    try (LocalPostgres replica = LocalPostgres.builder().setting("wal_level", "replica").start()) {
      CliTestDatabase database = CliTestDatabase.create(replica, "shop", TABLE);
      firn.writePipeline("shop", database.url(), "", "");

      assertRefused(database, "ALTER SYSTEM SET wal_level = logical");
    }
  }

  @Test
  void aRoleWithoutReplicationGetsTheGrant() throws Exception {
    assertRefused(
        ownedBy("no_log", "ALTER ROLE no_log NOREPLICATION"), "ALTER ROLE \"no_log\" REPLICATION");
  }

  @Test
  void aRoleThatCannotCreateAPublicationGetsTheGrant() throws Exception {
    assertRefused(
        ownedBy("no_create", "REVOKE CREATE ON DATABASE no_create FROM no_create"),
        "GRANT CREATE ON DATABASE \"no_create\" TO \"no_create\"");
  }

  @Test
  void aRoleThatDoesNotOwnATableIsToldWhoCanPublishIt() throws Exception {
    assertRefused(
        ownedBy("guest", "ALTER TABLE t OWNER TO postgres; GRANT SELECT ON t TO guest"),
        "Have a superuser run: ALTER PUBLICATION");
  }

  @Test
  void aRoleWithoutSelectGetsTheGrant() throws Exception {
    assertRefused(
        ownedBy("blind", "REVOKE SELECT ON t FROM blind"),
        "GRANT SELECT ON \"public\".\"t\" TO \"blind\"");
  }

  @Test
  void rowSecurityIsNotAllowedToHideRows() throws Exception {
    assertRefused(
        ownedBy("fenced", "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"),
        "ALTER ROLE \"fenced\" BYPASSRLS");
  }

  @Test
  void anOwnerWithReplicationNeedsNoSuperuser() throws Exception {
    CliTestDatabase database = ownedBy("modest", "");

    assertCopiesAndStreams(database);
    firn.run("detach").exited(0);
    assertThat(database.slots()).isZero();
  }

  @Test
  void oddCharactersInTheRoleAndPasswordAreTakenAsTheyAre() throws Exception {
    String password = " p@ss:w/ö'r\"d?#%41+\\&$x;= ";
    CliTestDatabase database =
        CliTestDatabase.create(
            postgres,
            "odd",
            TABLE
                + "CREATE ROLE \"odd@one\" LOGIN SUPERUSER PASSWORD '%s'"
                    .formatted(password.replace("'", "''")));
    firn.writePipeline("odd", database.url("odd%40one"), password, "");

    assertCopiesAndStreams(database);
  }

  @Test
  void oddCharactersInTheDatabaseNameAreTakenAsTheyAre() throws Exception {
    CliTestDatabase database = CliTestDatabase.create(postgres, "My shop ü&'\"#$", TABLE);
    firn.writePipeline("odd_name", database.url(), PASSWORD, "");

    assertCopiesAndStreams(database);
  }

  @Test
  void aDatabaseNameMayHoldCharactersThatAUrlReserves() throws Exception {
    CliTestDatabase database = CliTestDatabase.create(postgres, "a/b+c%41?", TABLE);
    firn.writePipeline("reserved", database.url(), PASSWORD, "");

    assertCopiesAndStreams(database);
  }

  /** A database and a role of one name. The role has all that Firn needs, until the SQL runs. */
  private CliTestDatabase ownedBy(String name, String sql) throws Exception {
    String setUp =
        """
        CREATE ROLE %1$s LOGIN REPLICATION PASSWORD '%2$s';
        GRANT CREATE ON DATABASE %1$s TO %1$s;
        ALTER TABLE t OWNER TO %1$s;
        """;
    CliTestDatabase database =
        CliTestDatabase.create(postgres, name, TABLE + setUp.formatted(name, PASSWORD) + sql);
    firn.writePipeline(name, database.url(name), PASSWORD, "");
    return database;
  }

  private void assertRefused(CliTestDatabase database, String fix) throws Exception {
    assertThat(firn.run("sync").refusal(2)).contains(fix).doesNotContain(PASSWORD);
    assertThat(database.slots()).as("slots left behind").isZero();
  }

  private void assertCopiesAndStreams(CliTestDatabase database) throws Exception {
    assertThat(firn.run("sync").exited(0).out()).contains("1 rows copied");
    database.execute("INSERT INTO t VALUES (2, 'streamed')");
    assertThat(firn.run("sync").exited(0).out()).contains("0 rows copied, 1 changes applied");
    assertThat(firn.run("read", "public.t", "--format", "csv").exited(0).out().lines())
        .containsExactlyInAnyOrder("id,note", "1,copied", "2,streamed");
  }

  private static String urlOfAStoppedServer() {
    try (LocalPostgres server = LocalPostgres.start()) {
      return server.url("postgres");
    }
  }
}
