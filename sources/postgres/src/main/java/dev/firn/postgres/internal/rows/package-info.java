/**
 * What the copy and the log share to handle rows: their size limit, and sending them back to the
 * server.
 */
@NullMarked
package dev.firn.postgres.internal.rows;

import org.jspecify.annotations.NullMarked;
