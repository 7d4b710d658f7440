package dev.firn.events.format;

import dev.firn.columnar.batch.JsonPatch;
import java.util.List;

/** Changes inside the JSON that a field holds, in order. */
public record JsonEdits(List<JsonPatch> patches) {}
