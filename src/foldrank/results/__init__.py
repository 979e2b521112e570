"""Result tables: schemas, collection, statistics, storage and migration."""
