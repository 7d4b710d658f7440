package dev.firn.writer.maintenance;

import java.util.Optional;

/**
 * What {@link TableMaintenance#plan} has found.
 *
 * @param foundCompact whether it has read the table's files, and neither they nor their record
 *     index need any work
 */
public record MaintenancePlan(Optional<MaintenanceJob> job, boolean foundCompact) {}
