package dev.firn.engine.internal.notify;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.Lake;
import dev.firn.catalog.failure.Failures;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.source.support.JsonTrees;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.iceberg.HasTableOperations;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.TableOperations;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What the receiver has been told and is still so. It is kept in a property of the checkpoint
 * table, so that the next process, on whatever machine, repeats none of it. As the lake may be what
 * is failing, nothing here throws; {@link #synchronize} is simply called again. For one thread.
 */
final class SentNotifications {
  private static final Logger LOG = LoggerFactory.getLogger(SentNotifications.class);
  private static final String PROPERTY = "firn.notified";

  private final PipelineSettings settings;
  private final Supplier<Lake> lakes;
  private final Set<Notification> sent = new LinkedHashSet<>();

  /** What the lake had when it was last read or written. The difference is yet to be stored. */
  private Set<Notification> stored = Set.of();

  private boolean read;
  private boolean pipelineExists = true;

  SentNotifications(PipelineSettings settings, Supplier<Lake> lakes) {
    this.settings = settings;
    this.lakes = lakes;
  }

  /** Whether what earlier processes have sent is known. */
  boolean isRead() {
    return read;
  }

  /** False if the lake is known not to have the pipeline yet. */
  boolean pipelineExists() {
    return pipelineExists;
  }

  boolean hasUnstoredChanges() {
    return !sent.equals(stored);
  }

  boolean contains(Notification notification) {
    return sent.contains(notification);
  }

  void add(Notification notification) {
    sent.add(notification);
  }

  void removeIf(Predicate<Notification> ended) {
    sent.removeIf(ended);
  }

  /** Has it read again before it is relied on, as another process may be sending. */
  void invalidate() {
    read = false;
  }

  /** Takes what the lake has, and stores what has changed here. Returns whether that worked. */
  boolean synchronize() {
    try {
      withTable(this::merge);
      read = true;
      return true;
    } catch (RuntimeException e) {
      LOG.debug("Cannot keep the record of notifications: {}", Failures.describe(e));
      return false;
    }
  }

  private void withTable(Consumer<Table> work) {
    if (!settings.lake().exists()) {
      pipelineExists = false;
      return;
    }
    try (Lake lake = lakes.get()) {
      Optional<Table> table = CheckpointTable.table(lake, settings.name());
      pipelineExists = table.isPresent();
      table.ifPresent(work);
    }
  }

  private void merge(Table table) {
    TableOperations operations = ((HasTableOperations) table).operations();
    TableMetadata base = operations.current();
    List<Notification> inLake = parse(base.property(PROPERTY, "{}"));
    Set<Notification> next = new LinkedHashSet<>(inLake);
    next.removeIf(old -> stored.contains(old) && !sent.contains(old));
    sent.stream().filter(own -> !stored.contains(own)).forEach(next::add);
    if (!next.equals(Set.copyOf(inLake))) {
      // Losing to a checkpoint is usual here, and Iceberg's own retry would log it as a warning.
      operations.commit(
          base,
          TableMetadata.buildFrom(base).setProperties(Map.of(PROPERTY, toJson(next))).build());
    }
    stored = next;
    sent.clear();
    sent.addAll(next);
  }

  private static String toJson(Set<Notification> all) {
    ObjectNode json = JsonTrees.object();
    for (Notification one : all) {
      json.withArray("sent").addArray().add(one.kind().label()).add(one.table()).add(one.column());
    }
    return json.toString();
  }

  private static List<Notification> parse(String text) {
    return JsonTrees.list(JsonTrees.parse(text).path("sent"), SentNotifications::notification);
  }

  private static Notification notification(JsonNode json) {
    return new Notification(
        Notification.Kind.valueOf(json.path(0).asText().toUpperCase(Locale.ROOT)),
        json.path(1).asText(),
        json.path(2).asText());
  }
}
