package dev.firn.writer.internal.files;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CopySpaceTest {
  private static final List<String> MOUNTS =
      List.of(
          "11 10 259:1 /var/lib/kubelet/pods/1/volumes/kubernetes.io~empty-dir/c /cache rw - xfs"
              + " /dev/a rw",
          "10 9 0:50 / / rw,relatime master:1 - overlay overlay rw",
          "12 11 259:2 / /cache/own\\040disk rw - ext4 /dev/b rw",
          "13 10 0:51 / /memory rw - tmpfs tmpfs rw");

  @ParameterizedTest
  @CsvSource({
    "/cache/firn, true, true",
    "/home/firn, true, true",
    "/cache/own disk/firn, true, false",
    "/home/firn, false, false",
    "/memory/firn, false, true",
    "/memory2, false, false"
  })
  void freeSpaceIsTrustedOnlyOnARealDisk(String folder, boolean inPod, boolean hidden) {
    assertThat(CopySpace.hasHiddenLimit(Path.of(folder), MOUNTS, inPod)).isEqualTo(hidden);
  }
}
