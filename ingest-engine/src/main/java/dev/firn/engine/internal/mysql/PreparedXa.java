package dev.firn.engine.internal.mysql;

import dev.firn.engine.internal.source.TableName;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The XA transactions that are prepared, and not yet committed. One that was prepared before the
 * reader's start is looked for in the earlier log when its commit comes, so nothing is stored.
 */
final class PreparedXa {
  private static final long MOST_BYTES = Math.min(64L << 20, Runtime.getRuntime().maxMemory() / 16);

  /** What a transaction does if it commits. */
  record Work(List<RowsEvent> rows, Set<Effect> effects) {
    Work() {
      this(new ArrayList<>(), new LinkedHashSet<>());
    }
  }

  private final Server server;
  private final Predicate<TableName> wanted;
  private final boolean looksBack;
  private final Map<String, Work> byName = new HashMap<>();
  private @Nullable Work open;
  private long openBytes;
  private String name = "";

  private PreparedXa(Server server, Predicate<TableName> wanted, boolean looksBack) {
    this.server = server;
    this.wanted = wanted;
    this.looksBack = looksBack;
  }

  static PreparedXa forRows(Server server, Predicate<TableName> wanted) {
    return new PreparedXa(server, wanted, true);
  }

  /** For a reader of DDL, which no XA transaction has. */
  static PreparedXa ignored(Server server) {
    return new PreparedXa(server, table -> false, false);
  }

  void start() {
    open = new Work();
    openBytes = 0;
  }

  /** Forgets a transaction that has ended without being prepared. */
  void discard() {
    open = null;
  }

  void name(String xid) {
    name = xid;
  }

  /** Returns whether the rows belong to an XA transaction, and so have to wait. */
  boolean keep(RowsEvent rows) {
    if (open == null) {
      return false;
    }
    openBytes += rows.size();
    if (openBytes > MOST_BYTES) {
      // Cascades would go unseen too, so it is not only the event's own table.
      return keep(
          Effect.spoiling(
              new TableName(rows.map().name().schema(), ""),
              "an XA transaction was too large to keep until its commit"));
    }
    return open.rows.add(rows);
  }

  boolean keep(Effect effect) {
    if (open != null) {
      open.effects.add(effect);
    }
    return open != null;
  }

  /** Returns the work if this is its commit too. */
  Optional<Work> prepare(boolean onePhase) {
    Optional<Work> work = Optional.ofNullable(open);
    open = null;
    if (!onePhase) {
      work.ifPresent(prepared -> byName.put(name, prepared));
    }
    return work.filter(unused -> onePhase);
  }

  void rollBack(String xid) {
    byName.remove(xid);
  }

  /** Takes where the commit is in the log. */
  Work commit(String xid, Coordinates place) {
    if (looksBack && !byName.containsKey(xid)) {
      lookBack(xid, place);
    }
    Work work = byName.remove(xid);
    if (work != null || !looksBack) {
      return work != null ? work : new Work();
    }
    return new Work(
        List.of(),
        Set.of(
            Effect.spoiling(
                Effect.EVERY_TABLE,
                "an XA transaction has committed whose rows the log no longer has")));
  }

  /** Reads ever more files before a place, and takes over all that is prepared there. */
  private void lookBack(String xid, Coordinates place) {
    List<Coordinates> starts =
        server.files().stream()
            .map(end -> end.at(Coordinates.FIRST_OFFSET))
            .filter(place::covers)
            .toList();
    LogReader.Listener nobody =
        new LogReader.Listener() {
          @Override
          public boolean wants(TableName table) {
            return wanted.test(table);
          }

          @Override
          public void effect(Begin transaction, Effect effect) {}
        };
    for (int files = 1; files < 2 * starts.size() && !byName.containsKey(xid); files *= 2) {
      PreparedXa earlier = new PreparedXa(server, wanted, false);
      LogReader.scan(
          server, starts.get(Math.max(0, starts.size() - files)), place, nobody, earlier);
      earlier.byName.forEach(byName::putIfAbsent);
    }
  }
}
