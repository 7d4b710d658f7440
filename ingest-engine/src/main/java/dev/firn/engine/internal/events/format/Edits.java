package dev.firn.engine.internal.events.format;

import dev.firn.writer.internal.Patch;
import java.util.List;

/** Changes inside the JSON that a field holds, in order. */
public record Edits(List<Patch> patches) {}
