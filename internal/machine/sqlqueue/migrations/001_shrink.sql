-- +goose NO TRANSACTION
-- +goose Up
-- The file shrinks when records go. VACUUM puts that setting into effect, and cannot run in a transaction.
PRAGMA auto_vacuum = FULL;
VACUUM;
