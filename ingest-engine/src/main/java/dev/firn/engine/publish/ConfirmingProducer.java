package dev.firn.engine.publish;

import dev.firn.catalog.concurrent.DaemonThreads;
import dev.firn.engine.config.PublishSettings;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.jspecify.annotations.Nullable;

/**
 * A Kafka producer that is used until its first failure. The records after a lost one must not go
 * on without it, so then all are sent again by another. One thread sends; any may wake it.
 */
final class ConfirmingProducer implements AutoCloseable {
  private static final long POLL_MILLIS = 100;

  /** Kafka did not take a record. */
  static final class SendFailedException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    SendFailedException(Throwable cause) {
      super(cause);
    }

    /** Whether another topic would fare no better. */
    boolean isOutage() {
      Throwable cause = getCause();
      return cause instanceof RetriableException
          && !(cause.getCause() instanceof UnknownTopicOrPartitionException);
    }
  }

  private final KafkaProducer<String, String> producer;
  private final int batchSize;
  private final PublishingState state;
  private final BooleanSupplier cancelled;
  private @Nullable Thread sending;
  private int unconfirmed;
  private long silentSince;
  private @Nullable Exception failure;

  ConfirmingProducer(PublishSettings settings, PublishingState state, BooleanSupplier cancelled) {
    this.producer = new KafkaProducer<>(settings.producer());
    this.batchSize = settings.batchSize();
    this.state = state;
    this.cancelled = cancelled;
  }

  /** Records without a key all go to the first partition, which keeps them in order. */
  @SuppressWarnings("FutureReturnValueIgnored") // the callback has the outcome
  void send(String topic, @Nullable String key, String value) {
    synchronized (this) {
      awaitAtMost(batchSize - 1);
      if (unconfirmed++ == 0) {
        silentSince = System.nanoTime();
      }
      sending = Thread.currentThread();
    }
    try {
      producer.send(
          new ProducerRecord<>(topic, key == null ? (Integer) 0 : null, key, value),
          (unused, refusal) -> onCompletion(refusal));
    } catch (KafkaException | IllegalStateException e) {
      onCompletion(e);
    } finally {
      synchronized (this) {
        sending = null;
        // It was only meant for the client.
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
      producer.close(Duration.ZERO);
      return;
    }
    // A broker that accepts connections and says nothing holds even this up for a request's time.
    DaemonThreads.newThread("firn-publish-close", () -> producer.close(Duration.ZERO)).start();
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

  private synchronized void onCompletion(@Nullable Exception refusal) {
    unconfirmed--;
    silentSince = System.nanoTime();
    if (refusal == null) {
      state.recordSent();
    } else if (failure == null) {
      failure = refusal;
    }
    notifyAll();
  }
}
