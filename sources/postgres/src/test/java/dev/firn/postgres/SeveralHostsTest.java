package dev.firn.postgres;

import static dev.firn.postgres.ConnectionFixture.await;
import static dev.firn.source.support.Timeouts.STALL;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.firn.catalog.FirnException;
import dev.firn.servers.LocalPostgres;
import dev.firn.servers.TcpRelay;
import dev.firn.source.Source;
import dev.firn.source.SourcePosition;
import dev.firn.source.ability.SupportsRestoreDetection;
import dev.firn.source.ability.SupportsRestoreDetection.Fork;
import dev.firn.source.testing.TableCapture;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("server")
class SeveralHostsTest {
  @Test
  void firnFollowsThePrimaryAndKnowsWhereItsLogForked() throws Exception {
    try (LocalPostgres first = LocalPostgres.start()) {
      ConnectionFixture shop = new ConnectionFixture(first);
      try (LocalPostgres second = first.startStandby();
          TcpRelay name = new TcpRelay(first.port());
          TableCapture both = shop.capture("direct", STALL, second.port(), first.port());
          TableCapture onlySecond = shop.capture("direct", STALL, second.port());
          TableCapture byName = shop.capture("direct", STALL, name.port())) {
        String before;
        SourcePosition replicated;
        try (Source source = both.connect()) {
          before = incarnation(source);
          replicated = source.currentPosition();
          assertThat(source.check(List.of()).toString())
              .contains("at 127.0.0.1:" + first.port() + "/")
              .containsPattern("WARNING, subject=failover");
        }
        try (Source source = byName.connect()) {
          name.redirect(second.port());
          assertThatThrownBy(source::openSnapshot)
              .isInstanceOf(FirnException.OutsideFailure.class)
              .hasMessageContaining("another server");
        }
        shop.sql(second, "ALTER SYSTEM SET hot_standby_feedback = off");
        shop.sql(second, "SELECT pg_reload_conf()");
        try (Source source = onlySecond.connect()) {
          await(() -> source.check(List.of()).toString().contains("hot_standby_feedback = off"));
        }

        assertThat(first.stop(Duration.ofMinutes(1))).isTrue();
        assertThatThrownBy(both::connect)
            .isInstanceOf(FirnException.OutsideFailure.class)
            .hasMessageContainingAll("answers as a primary", "is a standby", "Cannot reach");
        shop.sql(second, "SELECT pg_promote()");
        SourcePosition promoted =
            new SourcePosition(shop.sql(second, "SELECT pg_current_wal_lsn()"));
        first.restart();

        String after;
        try (TableCapture formerFirst = shop.capture("direct", STALL, first.port(), second.port());
            Source source = formerFirst.connect()) {
          after = incarnation(source);
          SourcePosition fork = findFork(source, before).orElseThrow().position();
          assertThat(source.isAtOrAfter(fork, replicated)).isTrue();
          assertThat(source.isAtOrAfter(fork, promoted)).isFalse();
          assertThat(findFork(source, after)).isEmpty();
          assertThat(findFork(source, "2026-01-01 00:00:00+00")).isEmpty();
        }
        name.redirect(first.port());
        try (Source source = byName.connect()) {
          assertThat(findFork(source, before)).isEmpty();
          assertThat(findFork(source, after).orElseThrow().description())
              .contains("a former primary");
        }
        second.stop(Duration.ofMinutes(1));
        try (Source source = both.connect()) {
          assertThatThrownBy(() -> findFork(source, after))
              .isInstanceOf(FirnException.OutsideFailure.class)
              .hasMessageContaining("is a former primary");
        }

        // An upgrade makes a new cluster, which begins at the first timeline again.
        try (LocalPostgres upgraded = LocalPostgres.start();
            TableCapture capture =
                new ConnectionFixture(upgraded)
                    .capture("direct", STALL, upgraded.port(), second.port());
            Source source = capture.connect()) {
          assertThat(findFork(source, after).orElseThrow().description())
              .contains("another cluster");
        }
      }
    }
  }

  /** A standby's control file names the old timeline for minutes after it has left that. */
  @Tag("other-servers")
  @Test
  void aStandbyThatHasFollowedANewPrimaryShowsNoForkBeforeWhatWasReadFromIt() {
    try (LocalPostgres first = LocalPostgres.start()) {
      ConnectionFixture shop = new ConnectionFixture(first);
      try (LocalPostgres second = first.startStandby();
          LocalPostgres third = first.startStandby();
          TableCapture capture = shop.capture("direct", STALL, third.port())) {
        awaitReplay(shop, first, second);
        first.stop(Duration.ofMinutes(1));
        shop.sql(second, "SELECT pg_promote()");
        shop.sql(second, "INSERT INTO items VALUES (2, 'b')");
        shop.sql(
            third,
            "ALTER SYSTEM SET primary_conninfo = 'host=127.0.0.1 port=%d user=postgres'"
                .formatted(second.port()));
        shop.sql(third, "SELECT pg_reload_conf()");
        awaitReplay(shop, second, third);
        String stored;
        try (Source source = capture.connect()) {
          stored = incarnation(source);
        }

        third.restart();

        try (Source source = capture.connect()) {
          assertThat(findFork(source, stored)).isEmpty();
        }
      }
    }
  }

  private static void awaitReplay(
      ConnectionFixture shop, LocalPostgres primary, LocalPostgres standby) {
    String end = shop.sql(primary, "SELECT pg_current_wal_flush_lsn()");
    String streams = "SELECT 1 FROM pg_stat_wal_receiver WHERE pg_last_wal_replay_lsn() >= '%s'";
    await(() -> !shop.sql(standby, streams.formatted(end)).isEmpty());
  }

  private static String incarnation(Source source) {
    return ((SupportsRestoreDetection) source).incarnation();
  }

  private static Optional<Fork> findFork(Source source, String incarnation) {
    return ((SupportsRestoreDetection) source).findFork(incarnation);
  }
}
