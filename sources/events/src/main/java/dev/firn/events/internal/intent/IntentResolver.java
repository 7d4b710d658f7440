package dev.firn.events.internal.intent;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.Fields;
import dev.firn.events.internal.stream.DecodedRecord;
import dev.firn.events.internal.stream.EventReader;
import dev.firn.source.PipelineRules;
import dev.firn.source.column.ValueText;
import dev.firn.source.config.TableRule;
import dev.firn.source.support.Digests;
import dev.firn.source.table.TableName;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Turns intents into the rows that the database has.
 *
 * <p>No reading proves that a particular write has landed: a row that is there, or has changed, may
 * be another writer's, with this one's still to commit. So every key is read a last time once the
 * wait after its latest intent is over, and the position passes an intent only then. Earlier
 * readings are only for freshness: at once, and then ever more rarely until the write seems to have
 * landed. Whatever a reading shows was the row's committed state, and readings are applied in
 * order, so the lake never has a state that the database did not, and repeating any of them is
 * harmless.
 */
public final class IntentResolver implements EventReader {
  /** Beyond so many waiting intents, no more are read until some are resolved. */
  private static final int MAX_WAITING = 100_000;

  private static final long FIRST_RETRY = TimeUnit.MILLISECONDS.toNanos(100);
  private static final int BACKOFF = 3;

  private record RowId(TableName table, List<Object> key) {}

  /** A key with unresolved intents. */
  private static final class PendingKey {
    private final RowId id;
    private final RowLookupClient.Key key;
    private DecodedRecord latest;
    private long firstDeadline;
    private long deadline;
    private long pause;

    /** When the last reading began, once there has been one. */
    private @Nullable Long readAt;

    /** A digest of what was last written; empty for no row. */
    private @Nullable String written;

    private @Nullable BadEventException refused;

    /** The number of the latest scheduled read. Earlier ones are ignored. */
    private long scheduleNumber;

    private int waiting;

    PendingKey(RowId id, RowLookupClient.Key key, DecodedRecord latest) {
      this.id = id;
      this.key = key;
      this.latest = latest;
    }
  }

  private record ScheduledRead(long due, PendingKey pending, long number) {}

  /** A record that the position has yet to pass. It has no key if it needs no look-up. */
  private record Waiting(DecodedRecord item, @Nullable PendingKey pending, long deadline) {}

  private final EventReader intents;
  private final LookupSettings settings;
  private final PipelineRules pipeline;
  private final PublishTimeBound publishTimes;
  private final Deque<Waiting> waiting = new ArrayDeque<>();
  private final Map<RowId, PendingKey> pendingKeys = new HashMap<>();
  private final Map<TableName, Optional<TableRule>> rules = new HashMap<>();
  private final PriorityQueue<ScheduledRead> schedule =
      new PriorityQueue<>((left, right) -> Long.signum(left.due - right.due));
  private final MessageDigest digest = Digests.sha256();
  private @Nullable RowLookupClient lookup;
  private boolean more = true;

  public IntentResolver(
      EventReader intents,
      LookupSettings settings,
      PipelineRules pipeline,
      PublishTimeBound publishTimes) {
    this.intents = intents;
    this.settings = settings;
    this.pipeline = pipeline;
    this.publishTimes = publishTimes;
  }

  @Override
  public boolean poll(Duration wait, List<DecodedRecord> items) {
    Duration pause = isDue(System.nanoTime()) ? Duration.ZERO : wait;
    if (more && waiting.size() < MAX_WAITING) {
      List<DecodedRecord> fresh = new ArrayList<>();
      more = intents.poll(pause, fresh);
      fresh.forEach(this::enqueue);
    } else if (!waiting.isEmpty()) {
      LockSupport.parkNanos(pause.toNanos());
    }
    readDue(items);
    while (!waiting.isEmpty() && isResolved(waiting.getFirst())) {
      Waiting first = waiting.removeFirst();
      PendingKey pending = first.pending;
      items.add(
          pending == null
              ? first.item
              : new DecodedRecord(
                  first.item.record(), null, pending.refused, DecodedRecord.Advance.PAST_RECORD));
      if (pending != null && --pending.waiting == 0) {
        pendingKeys.remove(pending.id);
        pending.scheduleNumber++;
      }
    }
    return more || !waiting.isEmpty();
  }

  @Override
  public void close() {
    try (intents) {
      if (lookup != null) {
        lookup.close();
      }
    }
  }

  private void enqueue(DecodedRecord item) {
    ChangeEvent intent = item.event();
    TableRule rule =
        intent == null
            ? null
            : rules.computeIfAbsent(intent.table(), pipeline::ruleFor).orElse(null);
    if (intent == null || rule == null) {
      waiting.add(new Waiting(item, null, 0));
      return;
    }
    try {
      RowLookupClient.Key key =
          lookup().key(intent.table(), intent.after(), rule.writeMode().keyRule().columns());
      PendingKey pending =
          pendingKeys.computeIfAbsent(
              new RowId(intent.table(), key.identity()), id -> new PendingKey(id, key, item));
      long deadline = publishTimes.publishedBy(item.record()) + settings.maxWait().toNanos();
      pending.firstDeadline =
          pending.waiting == 0 || deadline - pending.firstDeadline < 0
              ? deadline
              : pending.firstDeadline;
      pending.deadline =
          pending.waiting++ == 0 || deadline - pending.deadline > 0 ? deadline : pending.deadline;
      pending.latest = item;
      pending.pause = FIRST_RETRY;
      waiting.add(new Waiting(item, pending, deadline));
      scheduleRead(pending, System.nanoTime());
    } catch (BadEventException bad) {
      waiting.add(
          new Waiting(
              new DecodedRecord(item.record(), null, bad, DecodedRecord.Advance.PAST_RECORD),
              null,
              0));
    }
  }

  private static boolean isResolved(Waiting intent) {
    PendingKey pending = intent.pending;
    return pending == null
        || pending.refused != null
        || (pending.readAt != null && pending.readAt - intent.deadline >= 0);
  }

  private boolean isDue(long now) {
    return !schedule.isEmpty() && now - schedule.element().due >= 0;
  }

  private void scheduleRead(PendingKey pending, long due) {
    schedule.add(new ScheduledRead(due, pending, ++pending.scheduleNumber));
  }

  /** Reads a batch of keys for each table that has some due. */
  private void readDue(List<DecodedRecord> items) {
    long now = System.nanoTime();
    Map<TableName, List<PendingKey>> due = new LinkedHashMap<>();
    for (int count = 0; count < 4 * RowLookupClient.MAX_KEYS && isDue(now); ) {
      ScheduledRead next = schedule.remove();
      if (next.number == next.pending.scheduleNumber) {
        due.computeIfAbsent(next.pending.id.table, unused -> new ArrayList<>()).add(next.pending);
        count++;
      }
    }
    due.forEach(
        (table, all) -> {
          for (int from = 0; from < all.size(); from += RowLookupClient.MAX_KEYS) {
            read(
                table,
                all.subList(from, Math.min(all.size(), from + RowLookupClient.MAX_KEYS)),
                items);
          }
        });
  }

  private void read(TableName table, List<PendingKey> batch, List<DecodedRecord> items) {
    long started = System.nanoTime();
    Map<List<Object>, Fields> rows;
    try {
      rows = lookup().read(table, batch.stream().map(pending -> pending.key).toList());
    } catch (BadEventException bad) {
      if (batch.size() == 1) {
        batch.get(0).refused = bad;
      } else {
        read(table, batch.subList(0, batch.size() / 2), items);
        read(table, batch.subList(batch.size() / 2, batch.size()), items);
      }
      return;
    }
    for (PendingKey pending : batch) {
      take(pending, rows.remove(pending.id.key), started, items);
    }
    // The database may match a key that is spelt otherwise, as in another letter case.
    rows.values().forEach(row -> items.add(state(batch.get(0), row)));
  }

  private void take(
      PendingKey pending, @Nullable Fields row, long readAt, List<DecodedRecord> items) {
    ChangeEvent.Kind intended = requireNonNull(pending.latest.event()).kind();
    boolean last = readAt - pending.deadline >= 0;
    boolean plausible = (row == null) == (intended == ChangeEvent.Kind.DELETE);
    String state = row == null ? "" : digest(row);
    boolean changed = pending.written != null && !state.equals(pending.written);
    // Once the wait of any intent for this key is over, the row is written even if it is not what
    // the latest intent announced.
    if ((plausible || readAt - pending.firstDeadline >= 0) && !state.equals(pending.written)) {
      items.add(state(pending, row));
      pending.written = state;
    }
    pending.readAt = readAt;

    if (!last) {
      boolean seemsDone = plausible && (changed || intended != ChangeEvent.Kind.UPDATE);
      scheduleRead(
          pending,
          seemsDone || readAt + pending.pause - pending.deadline > 0
              ? pending.deadline
              : readAt + pending.pause);
      pending.pause *= BACKOFF;
    }
  }

  private static DecodedRecord state(PendingKey pending, @Nullable Fields row) {
    ChangeEvent intent = requireNonNull(pending.latest.event());
    ChangeEvent.Kind kind =
        row == null
            ? ChangeEvent.Kind.DELETE
            : intent.kind() == ChangeEvent.Kind.INSERT
                ? ChangeEvent.Kind.INSERT
                : ChangeEvent.Kind.UPDATE;
    Fields key = pending.key.fields();
    return new DecodedRecord(
        pending.latest.record(),
        new ChangeEvent(
            intent.table(),
            kind,
            row == null ? key : Fields.NONE,
            row == null ? Fields.NONE : row,
            key.names(),
            intent.origin()),
        null,
        DecodedRecord.Advance.NONE);
  }

  private String digest(Fields row) {
    for (int field = 0; field < row.size(); field++) {
      Object value = row.value(field);
      String text = value == null ? null : ValueText.of(value);
      digest.update(
          (row.name(field) + (text == null ? "-" : ":" + text.length() + ":" + text))
              .getBytes(UTF_8));
    }
    return Base64.getEncoder().encodeToString(digest.digest());
  }

  private RowLookupClient lookup() {
    lookup = lookup != null ? lookup : RowLookupClient.open(settings);
    return lookup;
  }
}
