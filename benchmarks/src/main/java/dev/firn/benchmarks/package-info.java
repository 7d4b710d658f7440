/** Times Firn beside PostgreSQL's own limit and beside Debezium. */
@NullMarked
package dev.firn.benchmarks;

import org.jspecify.annotations.NullMarked;
