package dev.firn.events;

import dev.firn.source.contract.DebeziumEventContract;
import dev.firn.source.contract.ItemChange;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

class FilesSourceContractTest extends DebeziumEventContract {
  private Path file;

  @Override
  protected Map<String, Object> createSource() throws IOException {
    file = Files.createDirectory(folder().resolve("in")).resolve("0.jsonl");
    return Map.of("type", "files", "path", "in", "format", "debezium-json");
  }

  /** Each transaction gets a file of its own. */
  @Override
  protected void apply(List<ItemChange> transaction) throws IOException {
    file = file.resolveSibling(file.getParent().toFile().list().length + 100 + ".jsonl");
    Files.write(file, transaction.stream().map(ItemChange::toDebeziumJson).toList());
  }

  @Override
  protected void loseLog() throws IOException {
    for (File each : file.getParent().toFile().listFiles()) {
      Files.writeString(each.toPath(), "");
    }
  }
}
