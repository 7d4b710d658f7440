package dev.firn.engine.config;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.source.config.ConfigNode;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The settings of a running service, as its file and requests change them. A change is checked
 * whole, and applies only if the service accepts it. Thread-safe.
 */
public final class LiveSettings {
  private static final Logger LOG = LoggerFactory.getLogger(LiveSettings.class);
  private static final Duration RETRY_DELAY = Duration.ofSeconds(15);
  private static final List<String> LIVE_KEYS =
      List.of("paused", "schedule", "commit", "compatibility", "tables", "publish");

  /** The rest of {@code publish} goes to Kafka's client, and may hold secrets. */
  private static final List<String> VISIBLE_PUBLISH_KEYS =
      List.of(
          "brokers",
          "topic-prefix",
          "operations",
          "tables",
          "batch-size",
          "flush-interval",
          "budget");

  private final Path file;
  private final Map<String, String> environment;
  private String lastSeen;
  private String lastTried;
  private ConfigNode fileRoot;
  private long nextTry = System.nanoTime();

  // Readers do not wait for a change, which may be asking the source.
  private volatile ConfigNode activeRoot;
  private volatile PipelineSettings settings;
  private volatile @Nullable String refusal;

  public LiveSettings(Path file, Map<String, String> environment) {
    this.file = file;
    this.environment = environment;
    this.lastSeen = PipelineFile.text(file);
    this.lastTried = lastSeen;
    this.fileRoot = YamlReader.read(file.toString(), lastSeen, environment);
    this.activeRoot = fileRoot;
    this.settings = PipelineFile.read(activeRoot, file);
  }

  public PipelineSettings settings() {
    return settings;
  }

  /** Why the file, as it is now, is not in force. */
  public Optional<String> refusal() {
    return Optional.ofNullable(refusal);
  }

  /** The keys that can change, as a request would set them. */
  public ObjectNode toJson() {
    ObjectNode json = (ObjectNode) activeRoot.toJson();
    json.retain(LIVE_KEYS).put("paused", settings.service().paused());
    long millis = settings.commit().interval().toMillis();
    json.putObject("commit")
        .put("interval", millis % 1000 == 0 ? millis / 1000 + "s" : millis + "ms")
        .put("max-rows", settings.commit().maxRows());
    if (json.get("publish") instanceof ObjectNode publish) {
      publish.retain(VISIBLE_PUBLISH_KEYS);
    }
    return json;
  }

  /**
   * Applies a JSON merge patch: mappings merge, null removes a key, and all else replaces.
   *
   * @param service takes the new settings, or throws
   */
  public synchronized void patch(JsonNode patch, Consumer<PipelineSettings> service) {
    ConfigNode changes = ConfigNode.of("The request", "", patch);
    changes.allowKeys(LIVE_KEYS.toArray(String[]::new));
    changes
        .find("publish")
        .ifPresent(publish -> publish.allowKeys(VISIBLE_PUBLISH_KEYS.toArray(String[]::new)));
    ConfigNode next = merge(activeRoot, changes);
    JsonNode publish = next.toJson().path("publish");
    if (publish.hasNonNull("properties")
        && !publish.path("brokers").equals(activeRoot.toJson().at("/publish/brokers"))) {
      throw new FirnException.BadSettings(
          "The login in publish.properties would go to the new brokers, so change those in the"
              + " pipeline file.");
    }
    apply(next, service);
    LOG.info("A request has changed {}.", String.join(", ", changes.entries().keySet()));
  }

  /** Looks at the file, and applies the keys that have changed in it. */
  public synchronized void poll(Consumer<PipelineSettings> service) {
    try {
      String text = PipelineFile.text(file);
      // A file that is half saved may be valid, so it must look the same twice.
      boolean settled = text.equals(lastSeen);
      lastSeen = text;
      if (settled && !text.equals(lastTried) && System.nanoTime() - nextTry >= 0) {
        lastTried = text;
        reload(YamlReader.read(file.toString(), text, environment), service);
        refusal = null;
      }
    } catch (FirnException e) {
      String reason = e.getMessage() + " The service goes on with the settings that it had.";
      if (!reason.equals(refusal)) {
        LOG.warn(reason);
      }
      refusal = reason;
      nextTry =
          System.nanoTime()
              + (e instanceof FirnException.OutsideFailure ? RETRY_DELAY.toNanos() : 0);
      // A file that could not be read, or judged for an outside failure, gets another try.
      lastTried =
          e instanceof FirnException.OutsideFailure || e.getCause() instanceof IOException
              ? ""
              : lastTried;
    }
  }

  private void reload(ConfigNode next, Consumer<PipelineSettings> service) {
    PipelineFile.read(next, file);
    JsonNode before = fileRoot.toJson();
    JsonNode after = next.toJson();
    List<String> changed =
        Stream.concat(fileRoot.entries().keySet().stream(), next.entries().keySet().stream())
            .distinct()
            .filter(key -> !before.path(key).equals(after.path(key)))
            .toList();
    Map<String, ConfigNode> entries = activeRoot.entries();
    for (String key : changed) {
      if (!LIVE_KEYS.contains(key)) {
        throw new FirnException.BadSettings(
            "%s: a change of %s takes a restart.".formatted(file, key));
      }
      entries.compute(key, (unused, old) -> next.entries().get(key));
    }
    apply(activeRoot.with(entries), service);
    fileRoot = next;
    if (!changed.isEmpty()) {
      LOG.info("{} has changed {}.", file, String.join(", ", changed));
    }
  }

  private void apply(ConfigNode next, Consumer<PipelineSettings> service) {
    PipelineSettings checked = PipelineFile.read(next, file);
    service.accept(checked);
    activeRoot = next;
    settings = checked;
  }

  private static ConfigNode merge(@Nullable ConfigNode old, ConfigNode patch) {
    if (old == null
        || !(old.value() instanceof Map<?, ?>)
        || !(patch.value() instanceof Map<?, ?>)) {
      return patch;
    }
    Map<String, ConfigNode> entries = old.entries();
    patch
        .entries()
        .forEach(
            (key, value) ->
                entries.compute(
                    key, (unused, was) -> value.value() == null ? null : merge(was, value)));
    return old.with(entries);
  }
}
