package dev.firn.engine.config;

import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.catalog.FirnException;
import dev.firn.postgres.PostgresSourceFactory;
import dev.firn.source.SourceSettings;
import dev.firn.source.config.ConfigNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** Loads text as the pipeline file of a folder. */
record PipelineText(Path folder, Map<String, String> environment) {
  /** Six lines. */
  static final String MINIMAL =
      """
      name: shop
      lake:
        path: ./lake
      source:
        type: postgres
        url: postgresql://app@127.0.0.1/shop
      """;

  static String withUrl(String url) {
    return MINIMAL.replace("postgresql://app@127.0.0.1/shop", url);
  }

  /** What the PostgreSQL source makes of these keys, without any YAML in between. */
  static SourceSettings postgres(Map<String, Object> keys) {
    return new PostgresSourceFactory()
        .read(ConfigNode.of("", "source", new ObjectMapper().valueToTree(keys)), Path.of(""));
  }

  PipelineSettings load(String text) throws IOException {
    return PipelineFile.load(Files.writeString(folder.resolve("firn.yaml"), text), environment);
  }

  /** The message that the text is refused with, from the file's name on. */
  String complaint(String text) {
    return assertThatExceptionOfType(FirnException.BadSettings.class)
        .isThrownBy(() -> load(text))
        .actual()
        .getMessage()
        .replace(folder + "/", "");
  }
}
