package dev.firn.mysql.internal.position;

import static java.util.stream.Collectors.joining;

import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/** MariaDB's GTIDs: the last one of each replication domain. */
public record MariaDbGtidSet(SortedMap<String, LastGtid> byDomain) implements BinlogOffset {
  /** A transaction's number in its domain, and the server that made it. */
  record LastGtid(long server, long number) {}

  static MariaDbGtidSet parse(String text) {
    SortedMap<String, LastGtid> all = new TreeMap<>();
    for (String gtid : text.isEmpty() ? new String[0] : text.split(",", -1)) {
      if (!gtid.matches("\\d+-\\d+-\\d+")) {
        throw new IllegalArgumentException("no GTID");
      }
      String[] parts = gtid.split("-", -1);
      all.put(parts[0], new LastGtid(Long.parseLong(parts[1]), Long.parseLong(parts[2])));
    }
    return new MariaDbGtidSet(all);
  }

  @Override
  public boolean isAtOrAfter(BinlogOffset other) {
    if (!(other instanceof MariaDbGtidSet that)) {
      return false;
    }
    for (Map.Entry<String, LastGtid> theirs : that.byDomain.entrySet()) {
      LastGtid ours = byDomain.get(theirs.getKey());
      if (ours == null
          || (ours.number <= theirs.getValue().number && !ours.equals(theirs.getValue()))) {
        return false;
      }
    }
    return true;
  }

  @Override
  public BinlogOffset intersect(BinlogOffset other) {
    SortedMap<String, LastGtid> both = new TreeMap<>();
    byDomain.forEach(
        (domain, ours) -> {
          LastGtid theirs = ((MariaDbGtidSet) other).byDomain.get(domain);
          if (theirs != null) {
            both.put(domain, ours.number <= theirs.number ? ours : theirs);
          }
        });
    return new MariaDbGtidSet(both);
  }

  @Override
  public boolean includes(BinlogTransaction transaction) {
    LastGtid last = byDomain.get(transaction.source());
    return last != null && last.number >= transaction.number();
  }

  @Override
  public BinlogOffset plus(BinlogTransaction transaction, FileOffset end) {
    SortedMap<String, LastGtid> more = new TreeMap<>(byDomain);
    more.put(transaction.source(), new LastGtid(transaction.serverId(), transaction.number()));
    return new MariaDbGtidSet(more);
  }

  @Override
  public String toString() {
    return byDomain.isEmpty()
        ? NONE
        : byDomain.entrySet().stream()
            .map(
                entry ->
                    entry.getKey() + "-" + entry.getValue().server + "-" + entry.getValue().number)
            .collect(joining(","));
  }
}
