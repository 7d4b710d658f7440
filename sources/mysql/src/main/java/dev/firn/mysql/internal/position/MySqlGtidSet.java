package dev.firn.mysql.internal.position;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.regex.Pattern;

/**
 * MySQL's GTIDs. Debezium's class for them is mutable, and has no intersection.
 *
 * @param bySource ascending intervals that do not touch, by server UUID and any tag
 */
public record MySqlGtidSet(SortedMap<String, List<Interval>> bySource) implements BinlogOffset {
  private static final Pattern UUID_TEXT =
      Pattern.compile("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}");

  /** Both ends belong to it. */
  record Interval(long first, long last) {
    @Override
    public String toString() {
      return first == last ? Long.toString(first) : first + "-" + last;
    }
  }

  static MySqlGtidSet parse(String text) {
    SortedMap<String, List<Interval>> all = new TreeMap<>();
    for (String entry :
        text.isEmpty() ? new String[0] : text.toLowerCase(Locale.ROOT).split(",", -1)) {
      String[] parts = entry.split(":", -1);
      if (parts.length < 2 || !UUID_TEXT.matcher(parts[0]).matches()) {
        throw new IllegalArgumentException("no GTID set");
      }
      String source = parts[0];
      for (String part : Arrays.asList(parts).subList(1, parts.length)) {
        if (part.matches("[a-z_]\\w*")) {
          source = parts[0] + ":" + part;
        } else {
          String[] ends = part.split("-", 2);
          all.merge(
              source,
              List.of(new Interval(Long.parseLong(ends[0]), Long.parseLong(ends[ends.length - 1]))),
              MySqlGtidSet::union);
        }
      }
    }
    return new MySqlGtidSet(all);
  }

  @Override
  public boolean isAtOrAfter(BinlogOffset other) {
    if (!(other instanceof MySqlGtidSet that)) {
      return false;
    }
    for (Map.Entry<String, List<Interval>> entry : that.bySource.entrySet()) {
      for (Interval interval : entry.getValue()) {
        if (!contains(entry.getKey(), interval.first, interval.last)) {
          return false;
        }
      }
    }
    return true;
  }

  @Override
  public BinlogOffset intersect(BinlogOffset other) {
    SortedMap<String, List<Interval>> both = new TreeMap<>();
    bySource.forEach(
        (source, ours) -> {
          for (Interval our : ours) {
            for (Interval their : ((MySqlGtidSet) other).bySource.getOrDefault(source, List.of())) {
              Interval shared =
                  new Interval(Math.max(our.first, their.first), Math.min(our.last, their.last));
              if (shared.first <= shared.last) {
                both.merge(source, List.of(shared), MySqlGtidSet::union);
              }
            }
          }
        });
    return new MySqlGtidSet(both);
  }

  @Override
  public boolean includes(BinlogTransaction transaction) {
    return contains(transaction.source(), transaction.number(), transaction.number());
  }

  @Override
  public BinlogOffset plus(BinlogTransaction transaction, FileOffset end) {
    SortedMap<String, List<Interval>> more = new TreeMap<>(bySource);
    more.merge(
        transaction.source(),
        List.of(new Interval(transaction.number(), transaction.number())),
        MySqlGtidSet::union);
    return new MySqlGtidSet(more);
  }

  @Override
  public String toString() {
    return bySource.isEmpty()
        ? NONE
        : bySource.entrySet().stream()
            .map(
                entry ->
                    entry.getValue().stream()
                        .map(Interval::toString)
                        .collect(joining(":", entry.getKey() + ":", "")))
            .collect(joining(","));
  }

  private boolean contains(String source, long first, long last) {
    for (Interval interval : bySource.getOrDefault(source, List.of())) {
      if (interval.first <= first && last <= interval.last) {
        return true;
      }
    }
    return false;
  }

  private static List<Interval> union(List<Interval> left, List<Interval> right) {
    List<Interval> all = new ArrayList<>(left);
    all.addAll(right);
    all.sort(Comparator.comparingLong(Interval::first));
    List<Interval> joined = new ArrayList<>();
    for (Interval next : all) {
      Interval last = joined.isEmpty() ? null : joined.get(joined.size() - 1);
      if (last != null && next.first - 1 <= last.last) {
        joined.set(joined.size() - 1, new Interval(last.first, Math.max(last.last, next.last)));
      } else {
        joined.add(next);
      }
    }
    return joined;
  }
}
