package dev.firn.writer.maintenance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.firn.writer.fixtures.TableFixture;
import java.util.HashSet;
import java.util.Set;
import org.apache.iceberg.Snapshot;

/** Compares a table's folders with its snapshots. */
final class StoredFiles {
  private StoredFiles() {}

  /** Planning every snapshot also shows that none has lost a manifest. */
  static void assertAllAreUsed(TableFixture lake) {
    assertThat(lake.orphans()).isEmpty();
    Set<String> used = new HashSet<>();
    for (Snapshot snapshot : lake.table().snapshots()) {
      used.add(snapshot.manifestListLocation());
      snapshot.allManifests(lake.io()).forEach(manifest -> used.add(manifest.path()));
    }
    assertThat(
            lake.stored("metadata").stream()
                .map(file -> "file://" + file)
                .filter(file -> file.endsWith(".avro") || file.endsWith(".gz")))
        .containsExactlyInAnyOrderElementsOf(used);
  }
}
