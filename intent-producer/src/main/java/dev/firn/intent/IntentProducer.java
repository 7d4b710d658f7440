package dev.firn.intent;

import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.jspecify.annotations.Nullable;

/**
 * Publishes intents to Kafka around an application's writes, so that Firn reads those rows back.
 * Thread-safe; make one for the application.
 *
 * <pre>{@code
 * intents.transactional(Intent.update("shop.orders", Map.of("id", 7)), () -> ship(7)).orThrow();
 * }</pre>
 *
 * <p>Each intent goes out twice. The one before the write covers an application that dies right
 * after its commit. But a reader cannot tell an updated row from one whose update is still to come,
 * so it may read too early; the follow-up, after the write, has it read again. That is sent even if
 * the write threw, since a commit may have landed all the same. So the write must commit before it
 * returns.
 */
public final class IntentProducer implements AutoCloseable {
  private static final Duration DEFAULT_PATIENCE = Duration.ofSeconds(5);
  private static final int MOST_WAITING = 100_000;

  /** What became of the write. */
  public enum Write {
    DONE,
    /** It threw. */
    FAILED,
    /** Its intent was not acknowledged. */
    NOT_RUN
  }

  /**
   * What happened to a write and to its intents. A future completes when Kafka has acknowledged
   * them all, and exceptionally when it has not; an intent may then still arrive, which is
   * harmless.
   *
   * @param value what the write returned
   * @param failure what the write threw, or why it was not run
   * @param followUp done at once if the write was not run
   */
  public record Outcome<T>(
      Write write,
      @Nullable T value,
      @Nullable Exception failure,
      CompletableFuture<Void> intent,
      CompletableFuture<Void> followUp) {
    /** Returns the write's value, or throws its failure or the reason why it was not run. */
    public @Nullable T orThrow() throws Exception {
      if (failure != null) {
        throw failure;
      }
      return value;
    }
  }

  private final KafkaProducer<String, String> producer;
  private final String topic;
  private final Duration patience;
  private final Map<String, String> routes = new ConcurrentHashMap<>();

  /** Kafka's client blocks while it knows no broker, and a caller must not. */
  private final ExecutorService background =
      new ThreadPoolExecutor(
          1,
          1,
          0,
          TimeUnit.SECONDS,
          new LinkedBlockingQueue<>(MOST_WAITING),
          task -> {
            Thread thread = new Thread(task, "firn-intents");
            thread.setDaemon(true);
            return thread;
          });

  /** A producer that waits 5 s for Kafka. */
  public IntentProducer(String brokers, String topic) {
    this(Map.of("bootstrap.servers", brokers), topic, DEFAULT_PATIENCE);
  }

  /**
   * @param kafka the properties of Kafka's producer, with {@code bootstrap.servers}; {@code acks}
   *     is always {@code all}
   * @param topic where the intents of a table without a route go
   * @param patience how long a transactional write, and closing, wait for Kafka
   */
  public IntentProducer(Map<String, ?> kafka, String topic, Duration patience) {
    this.topic = checked(topic);
    this.patience = patience;
    Map<String, Object> properties =
        new HashMap<>(Map.of("linger.ms", "0", "enable.metrics.push", "false"));
    properties.putAll(kafka);
    properties.put("acks", "all");
    properties.put("max.block.ms", patience.toMillis());
    this.producer = new KafkaProducer<>(properties, new StringSerializer(), new StringSerializer());
  }

  /** Sends a table's intents to another topic from now on, which the reader must read too. */
  public void route(String table, String newTopic) {
    routes.put(table, checked(newTopic));
  }

  /** Sends a table's intents to the usual topic again. */
  public void unroute(String table) {
    routes.remove(table);
  }

  /** Runs the write only once Kafka has acknowledged its intent. */
  public <T> Outcome<T> transactional(Intent intent, Callable<T> write) {
    return transactional(List.of(intent), write);
  }

  /** The same for a write of several rows. */
  public <T> Outcome<T> transactional(List<Intent> intents, Callable<T> write) {
    List<Intent> all = List.copyOf(intents);
    long deadline = System.nanoTime() + patience.toNanos();
    CompletableFuture<Void> sent = send(all, Instant.now());
    try {
      sent.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
      return run(all, sent, write);
    } catch (ExecutionException e) {
      return notRun(e.getCause() instanceof Exception cause ? cause : e);
    } catch (TimeoutException e) {
      return notRun(new TimeoutException("Kafka acknowledged no intent within " + patience));
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return notRun(e);
    }
  }

  /**
   * Runs the write at once, whatever becomes of its intent. If both that and the follow-up fail,
   * the lake misses the write.
   */
  public <T> Outcome<T> independent(Intent intent, Callable<T> write) {
    return independent(List.of(intent), write);
  }

  /** The same for a write of several rows. */
  public <T> Outcome<T> independent(List<Intent> intents, Callable<T> write) {
    List<Intent> all = List.copyOf(intents);
    return run(all, sendLater(all), write);
  }

  /** Gives what is on its way a last while, and fails the rest. */
  @Override
  public void close() {
    long deadline = System.nanoTime() + patience.toNanos();
    background.shutdown();
    try {
      background.awaitTermination(patience.toNanos(), TimeUnit.NANOSECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    producer.close(Duration.ofNanos(Math.max(0, deadline - System.nanoTime())));
  }

  private <T> Outcome<T> run(
      List<Intent> intents, CompletableFuture<Void> sent, Callable<T> write) {
    T value;
    try {
      value = write.call();
    } catch (Exception e) {
      if (e instanceof InterruptedException) {
        Thread.currentThread().interrupt();
      }
      return new Outcome<>(Write.FAILED, null, e, sent, sendLater(intents));
    }
    return new Outcome<>(Write.DONE, value, null, sent, sendLater(intents));
  }

  private static <T> Outcome<T> notRun(Exception reason) {
    return new Outcome<>(
        Write.NOT_RUN,
        null,
        reason,
        CompletableFuture.failedFuture(reason),
        CompletableFuture.completedFuture(null));
  }

  /** Fails if the producer is closed, or too many intents wait. */
  private CompletableFuture<Void> sendLater(List<Intent> intents) {
    Instant now = Instant.now();
    try {
      return CompletableFuture.completedFuture(intents)
          .thenComposeAsync(all -> send(all, now), background);
    } catch (RejectedExecutionException e) {
      return CompletableFuture.failedFuture(e);
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // the callback has the outcome
  private CompletableFuture<Void> send(List<Intent> intents, Instant time) {
    CompletableFuture<Void> sent = new CompletableFuture<>();
    AtomicInteger left = new AtomicInteger(intents.size());
    if (intents.isEmpty()) {
      sent.complete(null);
    }
    try {
      // After one failure the rest would only wait as long again.
      for (int i = 0; i < intents.size() && !sent.isDone(); i++) {
        Intent intent = intents.get(i);
        producer.send(
            new ProducerRecord<>(
                routes.getOrDefault(intent.table(), topic),
                intent.toJson(null),
                intent.toJson(time.truncatedTo(ChronoUnit.MILLIS))),
            (unused, refusal) -> {
              if (refusal != null) {
                sent.completeExceptionally(refusal);
              } else if (left.decrementAndGet() == 0) {
                sent.complete(null);
              }
            });
      }
    } catch (RuntimeException e) {
      sent.completeExceptionally(e);
    }
    return sent;
  }

  private static String checked(String topic) {
    if (!topic.matches("[A-Za-z0-9._-]{1,249}")) {
      throw new IllegalArgumentException(
          "A topic's name takes letters, digits, ., _ and -, unlike \"" + topic + "\".");
    }
    return topic;
  }
}
