/** PostgreSQL's values into Arrow. A value comes out the same from its text and its binary form. */
@NullMarked
package dev.firn.engine.internal.postgres.values;

import org.jspecify.annotations.NullMarked;
