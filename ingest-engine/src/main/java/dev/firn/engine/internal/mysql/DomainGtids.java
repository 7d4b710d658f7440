package dev.firn.engine.internal.mysql;

import static java.util.stream.Collectors.joining;

import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/** MariaDB's GTIDs: the last one of each replication domain. */
record DomainGtids(SortedMap<String, Last> byDomain) implements Progress {
  /** A transaction's number in its domain, and the server that made it. */
  record Last(long server, long number) {}

  static DomainGtids parse(String text) {
    SortedMap<String, Last> all = new TreeMap<>();
    for (String gtid : text.isEmpty() ? new String[0] : text.split(",", -1)) {
      if (!gtid.matches("\\d+-\\d+-\\d+")) {
        throw new IllegalArgumentException("no GTID");
      }
      String[] parts = gtid.split("-", -1);
      all.put(parts[0], new Last(Long.parseLong(parts[1]), Long.parseLong(parts[2])));
    }
    return new DomainGtids(all);
  }

  @Override
  public boolean covers(Progress other) {
    if (!(other instanceof DomainGtids that)) {
      return false;
    }
    for (Map.Entry<String, Last> theirs : that.byDomain.entrySet()) {
      Last ours = byDomain.get(theirs.getKey());
      if (ours == null
          || (ours.number <= theirs.getValue().number && !ours.equals(theirs.getValue()))) {
        return false;
      }
    }
    return true;
  }

  @Override
  public Progress common(Progress other) {
    SortedMap<String, Last> both = new TreeMap<>();
    byDomain.forEach(
        (domain, ours) -> {
          Last theirs = ((DomainGtids) other).byDomain.get(domain);
          if (theirs != null) {
            both.put(domain, ours.number <= theirs.number ? ours : theirs);
          }
        });
    return new DomainGtids(both);
  }

  @Override
  public boolean includes(Begin transaction) {
    Last last = byDomain.get(transaction.source());
    return last != null && last.number >= transaction.number();
  }

  @Override
  public Progress plus(Begin transaction, Coordinates end) {
    SortedMap<String, Last> more = new TreeMap<>(byDomain);
    more.put(transaction.source(), new Last(transaction.server(), transaction.number()));
    return new DomainGtids(more);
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
