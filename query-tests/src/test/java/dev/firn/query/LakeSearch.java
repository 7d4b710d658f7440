package dev.firn.query;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.GenericDatumReader;

/** Searches a lake and its cache: each file's name, its bytes, and a manifest's records. */
final class LakeSearch {
  /** For each rule, so that a search of the bytes also reaches dictionaries and statistics. */
  static final String PLAIN_FILES = "properties: {write.parquet.compression-codec: uncompressed}";

  private LakeSearch() {}

  static List<Path> filesWith(PipelineFixture fixture, String text) {
    return Stream.of(fixture.lake().folder(), fixture.cache())
        .filter(Files::exists)
        .flatMap(LakeSearch::walk)
        .filter(file -> Files.isRegularFile(file) && content(file).contains(text))
        .toList();
  }

  private static Stream<Path> walk(Path folder) {
    try {
      return Files.walk(folder);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String content(Path file) {
    try {
      StringBuilder content = new StringBuilder(file + Files.readString(file, ISO_8859_1));
      if (file.toString().endsWith(".avro")) {
        try (var records = new DataFileReader<>(file.toFile(), new GenericDatumReader<>())) {
          records.forEach(content::append);
        }
      }
      return content.toString();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
