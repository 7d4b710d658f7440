package dev.firn.postgres.internal.snapshot;

import dev.firn.postgres.internal.catalog.PostgresTable;
import dev.firn.postgres.internal.connection.PostgresSession;
import dev.firn.source.SourcePosition;
import java.util.function.Consumer;

/**
 * A snapshot with exactly the published changes before a position. Any number of connections can
 * join it by its name, as long as its session stays open and runs no other command.
 *
 * @param guard throws a {@code TableUnavailableException} for a table that must wait for a later
 *     snapshot
 */
public record ExportedSnapshot(
    PostgresSession session, String name, SourcePosition position, Consumer<PostgresTable> guard) {}
