package dev.firn.engine.simulation;

import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.iceberg.TableMetadata;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;

/** What outlives every instance: files, and a pointer to each table's metadata. Thread-safe. */
final class MemoryLake {
  /** A request to move a table's pointer. To create a table, {@code from} is null. */
  record Swap(TableIdentifier table, String from, String to, TableMetadata metadata) {}

  private final Map<String, byte[]> files = new ConcurrentHashMap<>();
  private final Set<Namespace> namespaces = ConcurrentHashMap.newKeySet();
  private final Map<TableIdentifier, String> pointers = new ConcurrentHashMap<>();
  private final Queue<List<Swap>> delayed = new ArrayDeque<>();
  private final ModelCheck check;
  private boolean holdsDelayed;

  MemoryLake(ModelCheck check) {
    this.check = check;
  }

  static String location(TableIdentifier table) {
    return "memory://" + table;
  }

  static String tableOf(String location) {
    return location.split("/", -1)[2];
  }

  Optional<byte[]> file(String location) {
    return Optional.ofNullable(files.get(location));
  }

  void put(String location, byte[] bytes) {
    files.put(location, bytes);
  }

  void delete(String location) {
    check.deleted(location);
    files.remove(location);
  }

  Set<Namespace> namespaces() {
    return namespaces;
  }

  List<TableIdentifier> tables() {
    return pointers.keySet().stream()
        .sorted((a, b) -> a.toString().compareTo(b.toString()))
        .toList();
  }

  /** Null if there is no such table. */
  synchronized String pointer(TableIdentifier table) {
    return pointers.get(table);
  }

  boolean swap(Swap swap) {
    return swap(List.of(swap));
  }

  /** Moves all pointers, or none. */
  synchronized boolean swap(List<Swap> swaps) {
    if (!swaps.stream().allMatch(swap -> Objects.equals(pointers.get(swap.table), swap.from))) {
      return false;
    }
    swaps.forEach(swap -> pointers.put(swap.table, swap.to));
    check.committed(swaps, new FaultyFileIO(this, SimulatedProcess.faultless()));
    return true;
  }

  synchronized void delay(List<Swap> swaps) {
    delayed.add(swaps);
  }

  synchronized void holdDelayed(boolean hold) {
    holdsDelayed = hold;
  }

  /** Lets the delayed commits arrive, and says whether any has landed. */
  synchronized boolean deliverDelayed() {
    boolean landed = false;
    while (!holdsDelayed && !delayed.isEmpty()) {
      landed |= swap(delayed.remove());
    }
    return landed;
  }
}
