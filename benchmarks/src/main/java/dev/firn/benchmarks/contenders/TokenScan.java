package dev.firn.benchmarks.contenders;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** Counts the JSON tokens of a folder's files with Jackson, and does nothing else. */
public final class TokenScan {
  private TokenScan() {}

  public static void main(String[] arguments) throws IOException {
    long tokens = 0;
    long events = 0;
    JsonFactory factory = new JsonFactory();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(Path.of(arguments[0]))) {
      for (Path file : files) {
        try (JsonParser json = factory.createParser(file.toFile())) {
          for (JsonToken token = json.nextToken(); token != null; token = json.nextToken()) {
            tokens++;
            events += token == JsonToken.END_OBJECT && json.getParsingContext().inRoot() ? 1 : 0;
          }
        }
      }
    }
    System.out.println(events + " " + tokens);
  }
}
