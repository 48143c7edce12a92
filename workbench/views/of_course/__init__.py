"""Views of quizzes and exercises."""
