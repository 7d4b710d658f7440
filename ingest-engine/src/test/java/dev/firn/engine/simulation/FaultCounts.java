package dev.firn.engine.simulation;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;

/** What all histories together have been through. Thread-safe. */
final class FaultCounts {
  private final Map<String, Long> faults = new ConcurrentHashMap<>();
  private final Map<String, Long> events = new ConcurrentHashMap<>();

  void add(FaultPoint operation, Fault fault) {
    faults.merge(name(operation, fault), 1L, Long::sum);
  }

  void add(String event) {
    events.merge(event, 1L, Long::sum);
  }

  long count(FaultPoint operation, Fault fault) {
    return faults.getOrDefault(name(operation, fault), 0L);
  }

  long count(String event) {
    return events.getOrDefault(event, 0L);
  }

  List<FaultPoint> unharmedOperations() {
    return Arrays.stream(FaultPoint.values())
        .filter(operation -> operation.faults().stream().allMatch(f -> count(operation, f) == 0))
        .toList();
  }

  List<Fault> unusedFaults() {
    return Arrays.stream(Fault.values())
        .filter(fault -> Arrays.stream(FaultPoint.values()).allMatch(o -> count(o, fault) == 0))
        .toList();
  }

  List<String> missingPairs() {
    return Arrays.stream(FaultPoint.values())
        .flatMap(operation -> operation.faults().stream().map(fault -> name(operation, fault)))
        .filter(name -> !faults.containsKey(name))
        .toList();
  }

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder(" ".repeat(16));
    for (Fault fault : Fault.values()) {
      text.append(String.format(Locale.ROOT, "%14s", fault));
    }
    for (FaultPoint operation : FaultPoint.values()) {
      text.append(String.format(Locale.ROOT, "%n%-16s", operation));
      for (Fault fault : Fault.values()) {
        Object cell = operation.faults().contains(fault) ? count(operation, fault) : "-";
        text.append(String.format(Locale.ROOT, "%14s", cell));
      }
    }
    Map<String, Long> totals = new TreeMap<>(events);
    totals.put("faults", faults.values().stream().mapToLong(Long::longValue).sum());
    totals.forEach((event, n) -> text.append(String.format(Locale.ROOT, "%n%,10d %s", n, event)));
    return text.toString();
  }

  private static String name(FaultPoint operation, Fault fault) {
    return operation + " " + fault;
  }
}
