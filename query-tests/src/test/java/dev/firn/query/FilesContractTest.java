package dev.firn.query;

import dev.firn.source.contract.ItemChange;
import java.nio.file.Path;
import java.util.List;

class FilesContractTest extends PipelineContract {
  @Override
  SourceUnderTest open(PipelineFixture fixture) {
    return new EventItems() {
      private int transactions;

      @Override
      public String yaml() {
        return "{type: files, path: in, format: debezium-json}";
      }

      @Override
      public String rule() {
        return "match: public.items, key: [id]";
      }

      @Override
      public void apply(List<ItemChange> changes) {
        transactions++;
        DebeziumEvents.append(
            lastFile(), changes.stream().map(ItemChange::toDebeziumJson).toArray(String[]::new));
      }

      @Override
      public void loseLog() {
        DebeziumEvents.write(lastFile(), "");
      }

      @Override
      public void close() {}

      private Path lastFile() {
        return fixture.folder().resolve("in/events-" + transactions / 3 + ".jsonl");
      }
    };
  }
}
