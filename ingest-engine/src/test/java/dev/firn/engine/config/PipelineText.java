package dev.firn.engine.config;

import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.firn.catalog.FirnException;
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
