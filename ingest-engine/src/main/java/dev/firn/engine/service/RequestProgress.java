package dev.firn.engine.service;

import dev.firn.engine.context.PipelineActivity;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Shows the service's progress in the command: steps in its log, and rows as a copy of its own. */
final class RequestProgress implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(RequestProgress.class);
  private static final String COPY = "by the service";

  private final PipelineActivity activity;
  private String lastLine = "";
  private long rows;
  private long totalRows;

  RequestProgress(PipelineActivity activity) {
    this.activity = activity;
  }

  void show(Lease.Holder service, Reply reply) {
    if (!(reply instanceof Reply.Running running)) {
      close();
      say("Waiting for the service, %s, to carry this out.".formatted(service));
      return;
    }
    say(running.step().isEmpty() ? "The service has begun." : running.step());
    if (running.rows() < rows || running.totalRows() == 0) {
      close();
    }
    if (running.totalRows() > 0) {
      if (totalRows == 0) {
        activity.copyStarted(COPY);
      }
      activity.addExpectedRows(COPY, running.totalRows() - totalRows);
      activity.addRowsRead(COPY, running.rows() - rows);
      rows = running.rows();
      totalRows = running.totalRows();
    }
  }

  void say(String line) {
    if (!line.equals(lastLine)) {
      lastLine = line;
      LOG.info(line);
    }
  }

  @Override
  public void close() {
    if (totalRows > 0) {
      activity.copyEnded(COPY);
    }
    rows = 0;
    totalRows = 0;
  }
}
