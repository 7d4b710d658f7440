package dev.firn.engine.service;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.source.support.JsonTrees;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class RequestInboxTest {
  private static final Request REQUEST = new Request("recopy", JsonTrees.object(), "");
  private static final ServiceState SUBMITTED =
      ServiceState.VACANT
          .withLease(
              new Lease(new Lease.Holder("ab", 1, "there"), Duration.ofMinutes(5), true, 0, true))
          .withHeartbeat("1", REQUEST);
  private static final ServiceState STILL_WAITING = SUBMITTED.withHeartbeat("1", REQUEST);
  private static final long WEEK = Duration.ofDays(7).toNanos();

  private final RequestInbox inbox = new RequestInbox(() -> {});

  @Test
  void aRequestStartsOnlyOnceItsCommandHasShownThatItWaits() {
    inbox.update(SUBMITTED, System.nanoTime());
    inbox.update(SUBMITTED, System.nanoTime());
    assertThat(inbox.next(any -> true)).isEmpty();

    inbox.update(STILL_WAITING, System.nanoTime());

    assertThat(inbox.next(any -> true)).map(ReceivedRequest::request).contains(REQUEST);
  }

  @Test
  void aServiceThatWakesAfterAWeekDropsWhatItFinds() {
    inbox.update(SUBMITTED, System.nanoTime() - WEEK);

    inbox.update(STILL_WAITING, System.nanoTime());

    assertThat(inbox.next(any -> true)).isEmpty();
    assertThat(inbox.withReplies(STILL_WAITING.requests(), true)).isEmpty();
  }

  @Test
  void workThatHasBegunOutlastsASilentCommandButNotOneThatTakesItBack() {
    inbox.update(SUBMITTED, System.nanoTime());
    inbox.update(STILL_WAITING, System.nanoTime());
    ReceivedRequest running = inbox.next(any -> true).orElseThrow();
    running.markRunning();
    AtomicBoolean withdrawn = new AtomicBoolean();
    running.whenWithdrawn(() -> withdrawn.set(true));
    ServiceState last = STILL_WAITING.withHeartbeat("1", REQUEST);
    inbox.update(STILL_WAITING, System.nanoTime() - WEEK);
    inbox.update(last, System.nanoTime());

    assertThat(inbox.withReplies(last.requests(), true))
        .singleElement()
        .extracting(ServiceState.Entry::reply)
        .isInstanceOf(Reply.Running.class);
    assertThat(withdrawn).isFalse();

    inbox.update(last.without("1"), System.nanoTime());
    assertThat(withdrawn).isTrue();
  }
}
