package dev.firn.engine.service;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.firn.catalog.FirnException;
import dev.firn.source.support.JsonTrees;

/** What the service has to say about a {@link Request}. */
public sealed interface Reply {
  /** It has not begun. */
  record Waiting() implements Reply {}

  /** It is at work. The rows are those of copies, and their total is an estimate. */
  record Running(String step, long rows, long totalRows) implements Reply {}

  /** It has finished, with the operation's own result. */
  record Done(JsonNode result) implements Reply {}

  /** It will not do this, and has changed nothing. */
  record Declined(String reason) implements Reply {}

  /** It has failed, as the command would have alone. */
  record Failed(String type, String message) implements Reply {
    private static final String BAD_SETTINGS = "bad-settings";
    private static final String NEEDS_DECISION = "needs-decision";

    public static Failed of(FirnException failure) {
      String message = String.valueOf(failure.getMessage());
      if (failure instanceof FirnException.BadSettings) {
        return new Failed(BAD_SETTINGS, message);
      }
      return new Failed(
          failure instanceof FirnException.NeedsDecision ? NEEDS_DECISION : "outside", message);
    }

    FirnException toException() {
      return switch (type) {
        case BAD_SETTINGS -> new FirnException.BadSettings(message);
        case NEEDS_DECISION -> new FirnException.NeedsDecision(message);
        default -> new FirnException.OutsideFailure(message);
      };
    }
  }

  default ObjectNode toJson() {
    ObjectNode json = JsonTrees.object();
    if (this instanceof Running running) {
      return json.put("state", "running")
          .put("step", running.step)
          .put("rows", running.rows)
          .put("total-rows", running.totalRows);
    }
    if (this instanceof Done done) {
      return json.put("state", "done").set("result", done.result);
    }
    if (this instanceof Declined declined) {
      return json.put("state", "declined").put("message", declined.reason);
    }
    if (this instanceof Failed failed) {
      return json.put("state", "failed").put("type", failed.type).put("message", failed.message);
    }
    return json.put("state", "waiting");
  }

  static Reply fromJson(JsonNode json) {
    return switch (json.path("state").asText()) {
      case "running" ->
          new Running(
              json.path("step").asText(),
              json.path("rows").asLong(),
              json.path("total-rows").asLong());
      case "done" -> new Done(json.path("result"));
      case "declined" -> new Declined(json.path("message").asText());
      case "failed" -> new Failed(json.path("type").asText(), json.path("message").asText());
      default -> new Waiting();
    };
  }
}
