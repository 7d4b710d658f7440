package dev.firn.benchmarks.flink.internal;

import java.io.File;
import java.util.Map;
import org.apache.iceberg.Files;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;

/** Local files without Hadoop, which would checksum each one and fork a {@code chmod} for it. */
public final class PlainFileIO implements FileIO {
  private static final long serialVersionUID = 1L;

  @Override
  public InputFile newInputFile(String location) {
    return Files.localInput(file(location));
  }

  @Override
  public OutputFile newOutputFile(String location) {
    File file = file(location);
    // Iceberg's own attempt fails when two writers make the folder at once.
    file.getParentFile().mkdirs();
    return Files.localOutput(file);
  }

  @Override
  public void deleteFile(String location) {
    file(location).delete();
  }

  @Override
  public Map<String, String> properties() {
    return Map.of();
  }

  private static File file(String location) {
    return new File(location.replaceFirst("^file:", ""));
  }
}
