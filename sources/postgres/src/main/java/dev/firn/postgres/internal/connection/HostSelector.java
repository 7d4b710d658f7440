package dev.firn.postgres.internal.connection;

import static java.util.stream.Collectors.joining;

import dev.firn.catalog.FirnException;
import dev.firn.catalog.concurrent.DaemonThreads;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;

/**
 * Finds the primary among the URL's hosts. All are asked at once, so that one that is down costs
 * little. If a former primary is back and takes itself for one still, the later timeline wins.
 */
final class HostSelector {
  /** How long the other hosts may take once a primary has answered. */
  private static final Duration GRACE = Duration.ofSeconds(2);

  private sealed interface Answer {}

  private record Primary(PostgresSession session, long timeline) implements Answer {}

  private record Unusable(FirnException reason) implements Answer {}

  private HostSelector() {}

  /** Returns a plain session. The only host of a URL is taken as it is, and may be a standby. */
  static PostgresSession connect(
      PostgresSettings settings, Function<PostgresSettings, PostgresServer> servers) {
    if (settings.hosts().size() == 1) {
      return servers.apply(settings).openPlain();
    }
    CompletableFuture<Boolean> decided = new CompletableFuture<>();
    List<CompletableFuture<Answer>> pending = new ArrayList<>();
    for (PostgresSettings.Host host : settings.hosts()) {
      pending.add(
          CompletableFuture.supplyAsync(
              () -> ask(servers.apply(settings.at(host)), decided),
              task -> DaemonThreads.newThread("firn-connect", task).start()));
    }
    CompletableFuture.anyOf(
            decided, CompletableFuture.allOf(pending.toArray(CompletableFuture<?>[]::new)))
        .join();
    List<Answer> answers =
        pending.stream().filter(CompletableFuture::isDone).map(CompletableFuture::join).toList();
    Primary chosen =
        answers.stream()
            .filter(Primary.class::isInstance)
            .map(Primary.class::cast)
            .max(Comparator.comparingLong(Primary::timeline))
            .orElseThrow(() -> noPrimary(settings, answers));
    pending.forEach(answer -> closeUnless(answer, chosen));
    return chosen.session;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // it is the caller's future
  private static Answer ask(PostgresServer server, CompletableFuture<Boolean> decided) {
    try {
      PostgresSession session = server.openPlain();
      if (session.backend().standby()) {
        session.close();
        return new Unusable(new FirnException.OutsideFailure(server + " is a standby."));
      }
      Primary primary = new Primary(session, server.identify().timeline());
      decided.completeOnTimeout(true, GRACE.toMillis(), TimeUnit.MILLISECONDS);
      return primary;
    } catch (FirnException e) {
      server.close();
      return new Unusable(e);
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // closing throws nothing
  private static void closeUnless(CompletableFuture<Answer> pending, Primary chosen) {
    pending.thenAccept(
        answer -> {
          if (answer instanceof Primary other && !other.equals(chosen)) {
            other.session.close();
          }
        });
  }

  /** Only what is wrong with every host is a mistake in the settings. */
  private static FirnException noPrimary(PostgresSettings settings, List<Answer> answers) {
    List<FirnException> reasons = answers.stream().map(each -> ((Unusable) each).reason).toList();
    if (reasons.stream().allMatch(FirnException.BadSettings.class::isInstance)) {
      return reasons.get(0);
    }
    return new FirnException.OutsideFailure(
        "No host of %s answers as a primary. %s"
            .formatted(
                settings, reasons.stream().map(Throwable::getMessage).collect(joining(" "))));
  }
}
