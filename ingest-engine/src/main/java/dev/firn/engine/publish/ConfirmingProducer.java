package dev.firn.engine.publish;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.engine.config.PublishSettings;
import dev.firn.source.publish.MessageProducer;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A producer that limits the records in flight, and is used only until its first failure. Records
 * after a lost one must not be sent without it, so a new producer then sends them all again. One
 * thread sends; any may wake it.
 */
final class ConfirmingProducer implements AutoCloseable {
  private static final long POLL_MILLIS = 100;

  /** The broker did not take a record. It aborts the read of the change feed that was sending. */
  static final class SendFailedException extends RuntimeException {
    private static final long serialVersionUID = 1L;
    final Exception failure;

    SendFailedException(Exception failure) {
      super(failure);
      this.failure = failure;
    }
  }

  private final MessageProducer producer;
  private final int batchSize;
  private final PublishingState state;
  private final BooleanSupplier cancelled;
  private @Nullable Thread sending;
  private int unconfirmed;
  private long silentSince;
  private @Nullable Exception failure;

  ConfirmingProducer(PublishSettings settings, PublishingState state, BooleanSupplier cancelled) {
    this.producer = settings.destination().openProducer();
    this.batchSize = settings.batchSize();
    this.state = state;
    this.cancelled = cancelled;
  }

  void send(String topic, @Nullable String key, String value) {
    synchronized (this) {
      awaitAtMost(batchSize - 1);
      if (unconfirmed++ == 0) {
        silentSince = System.nanoTime();
      }
      sending = Thread.currentThread();
    }
    try {
      producer.send(topic, key, value, this::onCompletion);
    } finally {
      synchronized (this) {
        sending = null;
        // Clears an interrupt from wake(), which was only meant for the client.
        Thread.interrupted();
      }
    }
  }

  /** Returns once the broker has every record. */
  void awaitConfirmed() {
    awaitAtMost(0);
  }

  synchronized Duration brokerSilence() {
    return Duration.ofNanos(unconfirmed == 0 ? 0 : System.nanoTime() - silentSince);
  }

  /** Wakes a thread that waits inside the client, once it has been cancelled. */
  synchronized void wake() {
    if (sending != null) {
      sending.interrupt();
    }
  }

  /** Gives up what is on its way. */
  @Override
  public void close() {
    if (!cancelled.getAsBoolean()) {
      producer.close();
      return;
    }
    // A broker that accepts connections and says nothing holds even this up for a request's time.
    DaemonThreads.newThread("firn-publish-close", producer::close).start();
  }

  private synchronized void awaitAtMost(int records) {
    while (true) {
      if (cancelled.getAsBoolean()) {
        throw new CancellationException();
      }
      if (failure != null) {
        throw new SendFailedException(failure);
      }
      if (unconfirmed <= records) {
        return;
      }
      try {
        wait(POLL_MILLIS);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new CancellationException();
      }
    }
  }

  private synchronized void onCompletion(@Nullable Exception error) {
    unconfirmed--;
    silentSince = System.nanoTime();
    if (error == null) {
      state.recordSent();
    } else if (failure == null) {
      failure = error;
    }
    notifyAll();
  }
}
